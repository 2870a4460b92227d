# What a function computes with: the functions and values that it can reach, and their packages.
# Comments and layout do not count. Where it cannot tell, it takes more.

by_name <- c("get", "get0", "mget", "exists", "eval", "evalq", "parse", "str2lang", "match.fun")
settings <- c("options", "Sys.setenv", "Sys.setlocale", "RNGkind")

code_of <- function(x) deparse(x, control = c("keepInteger", "keepNA", "niceNames", "hexNumeric"))

head_of <- function(x) if (is.call(x) && is.name(x[[1]])) as.character(x[[1]]) else ""

# A statement that may change what any function does, as opposed to one that defines a name.
has_effects <- function(statement) {
  if (head_of(statement) %in% c("<-", "=", "<<-")) {
    return(head_of(statement[[3]]) != "function" && any(all.names(statement) %in% settings))
  }
  is.call(statement) && !head_of(statement) %in% c("print", "cat", "head", "View", "message")
}

# `unrelated` names globals that stay out even if a function looks names up as it runs.
reach <- function(roots, unrelated = character()) {
  found <- new.env()
  found$parts <- list()
  own <- describe(roots, found)
  sourced <- lapply(state$sourced, function(file) {
    tryCatch(as.list(parse(file, keep.source = FALSE)), error = function(e) readLines(file))
  })
  effects <- Filter(has_effects, c(state$statements, unlist(sourced)))
  for (statement in effects) {
    # These hold functions that a generic will call.
    if (grepl("^(set[A-Z]|registerS3|assign|[.]S3)", head_of(statement))) {
      scan_code(statement, globalenv(), found)
    }
    if (head_of(statement) == "require") scan_code(statement, emptyenv(), found)
  }
  globals <- sort(ls(globalenv()), method = "radix")
  for (name in Filter(is_s3_method, globals)) follow(name, globalenv(), found)
  if (isTRUE(found$dynamic)) {
    for (name in setdiff(globals, unrelated)) follow(name, globalenv(), found)
  }
  parts <- found$parts
  parts[[state$file]] <- list(parts[[state$file]], own, lapply(effects, code_of), state$setting)
  needed <- setdiff(found$packages, found$optional)
  for (name in needed) loadNamespace(name)
  optional <- Filter(function(name) requireNamespace(name, quietly = TRUE), found$optional)
  list(
    parts = lapply(parts, pack),
    packages = versioned(union(state$packages, with_imports(c(needed, optional)))),
    texts = enc2utf8(as.character(found$texts)),
    mentions_id = "ID" %in% c(found$names, found$texts)
  )
}

is_s3_method <- function(name) {
  dots <- gregexpr(".", name, fixed = TRUE)[[1]]
  generics <- vapply(dots[dots > 1], function(dot) substr(name, 1, dot - 1), "")
  is_generic <- function(generic) {
    known <- get0(generic, globalenv(), mode = "function")
    is.primitive(known) || generic %in% c("Ops", "Math", "Summary", "rbind", "cbind") ||
      (!is.null(known) && any(c("UseMethod", "standardGeneric") %in% all.names(body(known))))
  }
  is.function(globalenv()[[name]]) && any(vapply(generics, is_generic, NA))
}

with_imports <- function(packages) {
  repeat {
    imports <- lapply(setdiff(packages, "base"), function(name) names(getNamespaceImports(name)))
    more <- setdiff(unlist(imports), c(packages, ""))
    if (!length(more)) {
      return(packages)
    }
    packages <- c(packages, more)
  }
}

is_installed <- function(home) {
  isNamespace(home) || identical(home, baseenv()) || identical(home, emptyenv()) ||
    grepl("^(package:|methodsim$|Autoloads$)", environmentName(home))
}

# A stand-in for a value that is the same whenever the value is.
describe <- function(x, found) {
  if (is.function(x)) {
    if (is.primitive(x) || is_installed(environment(x))) {
      return(code_of(x))
    }
    scan_code(call("function", formals(x), body(x)), environment(x), found, names(formals(x)))
    return(list(lapply(formals(x), code_of), code_of(body(x))))
  }
  if (is.environment(x)) {
    if (is_installed(x) || identical(x, globalenv()) || inherits(x, "srcfile")) {
      return(environmentName(x))
    }
    if (any(vapply(found$environments, identical, NA, x))) {
      return("again")
    }
    found$environments <- c(found$environments, x)
    return(describe(mget(sort(names(x), method = "radix"), x), found))
  }
  if (is.language(x)) {
    scan_code(x, environment(x) %||% globalenv(), found)
    return(code_of(x))
  }
  marks <- lapply(attributes(x), describe, found)
  if (!(is.list(x) || is.atomic(x))) {
    return(list(typeof(x), marks))
  }
  attributes(x) <- NULL
  if (is.character(x) && length(x) <= 1000) scan_texts(x, globalenv(), found)
  # Other processors round the last digits differently.
  list(if (is.list(x)) lapply(x, describe, found) else if (is.double(x)) signif(x, 13) else x, marks)
}

follow <- function(name, home, found) {
  while (nzchar(name) && !identical(home, emptyenv())) {
    if (!is_installed(home) && exists(name, home, inherits = FALSE)) {
      if (!any(vapply(found$followed[[name]], identical, NA, home))) {
        found$followed[[name]] <- c(found$followed[[name]], home)
        # An argument that a closure holds may be missing.
        value <- tryCatch(get(name, home), error = function(e) NULL)
        file <- if (is.function(value)) attr(attr(value, "srcref"), "srcfile")$filename
        file <- if (isTRUE(file %in% state$sourced)) file else state$file
        described <- describe(value, found)
        found$parts[[file]] <- c(found$parts[[file]], list(name, described))
      }
    }
    home <- parent.env(home)
  }
}

# A text may name a function, as in sapply(x, "f"), or be a formula that calls one.
scan_texts <- function(texts, home, found) {
  texts <- texts[!is.na(texts) & validUTF8(texts)]
  short <- texts[nchar(texts, "bytes") < 300]
  found$texts <- union(found$texts, short)
  formulas <- grep("~", texts, fixed = TRUE, value = TRUE)
  words <- unlist(regmatches(formulas, gregexpr("[[:alpha:].][[:alnum:]._]*", formulas)))
  for (name in unique(c(short, words))) follow(name, home, found)
}

scan_code <- function(x, home, found, local = character()) {
  if (is.character(x)) {
    scan_texts(x, home, found)
  } else if (is.name(x)) {
    name <- as.character(x)
    found$names <- union(found$names, name)
    if (!name %in% local) {
      if (name %in% by_name) found$dynamic <- TRUE
      follow(name, home, found)
    }
  } else if (head_of(x) %in% c("$", "@")) {
    found$names <- union(found$names, as.character(x[[3]]))
    scan_code(x[[2]], home, found, local)
  } else if (is.call(x) || is.pairlist(x) || is.expression(x)) {
    if (length(x) > 1) scan_call(head_of(x), x, found)
    # A call looks past an argument of its name that is no function.
    follow(head_of(x), home, found)
    for (part in as.list(x)) if (!missing(part)) scan_code(part, home, found, local)
  }
}

scan_call <- function(callee, call, found) {
  if (!nzchar(callee)) {
    return()
  }
  literal <- is.character(call[[2]]) || (is.name(call[[2]]) && is.null(call$character.only))
  if (callee %in% c("::", ":::", "library", "require") && literal) {
    found$packages <- union(found$packages, as.character(call[[2]]))
  }
  if (callee == "requireNamespace" && is.character(call[[2]])) {
    found$optional <- union(found$optional, call[[2]])
  }
  if (callee == "do.call" && !(literal && exists(as.character(call[[2]]), mode = "function"))) {
    found$dynamic <- TRUE
  }
}
