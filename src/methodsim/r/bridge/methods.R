# One of the user's functions as a method.

describe_method <- function(name) {
  method <- get0(name, globalenv(), mode = "function", inherits = FALSE)
  if (is.null(method)) {
    known <- Filter(function(other) is.function(globalenv()[[other]]), ls(globalenv()))
    refuse("it has no function '", name, "'. It defines: ", toString(c(known, "nothing")[
      seq_len(max(length(known), 1))
    ], 200), ".")
  }
  arguments <- formals(args(method))
  texts <- vapply(arguments, deparse1, "")
  before_dots <- names(arguments)[cumsum(names(arguments) == "...") == 0]
  open <- "..." %in% names(arguments)
  takes_cell <- if (length(before_dots) < 2) open else texts[2] %in% c("", "NULL")
  if (!takes_cell || names(arguments)[1] == "condition") {
    refuse("the arguments of ", name, " must start with the data and the cell: ",
           name, " <- function(data, cell, ...)")
  }
  options <- setdiff(names(arguments), c(utils::head(before_dots, 2), "..."))
  defaults <- sapply(options, simplify = FALSE, function(option) {
    is_constant <- nzchar(texts[option]) && is.atomic(arguments[[option]]) &&
      isTRUE(is.character(arguments[[option]]) || is.finite(arguments[[option]]))
    if (is_constant) arguments[[option]] else if (!texts[option] %in% c("", "NULL")) texts[[option]]
  })
  c(reach(list(method), state$unrelated), list(options = plain(defaults), open = open))
}

# By name, so that a traceback shows the call, and not the data.
call_method <- function(name, data, cell, options, seed) {
  arguments <- list2env(list(.data = data, .cell = cell), parent = globalenv())
  reseed(seed)
  eval(as.call(c(as.name(name), quote(.data), quote(.cell), options)), arguments)
}

fit <- function(...) plain(call_method(...))
