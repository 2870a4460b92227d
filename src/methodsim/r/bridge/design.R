# From a script's design to levels that a config can spell, and from those back to a condition.

# A level that is no single value goes by its name in the list, or else by its code.
labels_of <- function(column) {
  labels <- names(column)
  if (is.null(labels) || !all(nzchar(labels)) || anyDuplicated(labels[!duplicated(column)])) {
    labels <- vapply(seq_along(column), function(row) {
      level <- column[[row]]
      gsub("\\s+", " ", if (is.list(column)) deparse1(level) else format(level))
    }, "")
    first <- vapply(column, function(level) Position(function(x) identical(x, level), column), 1L)
    if (any(nchar(labels) > 60) || anyDuplicated(labels[unique(first)])) {
      labels <- paste("level", match(first, unique(first)))
    }
  }
  labels
}

is_simple <- function(column) is.factor(column) || (is.atomic(column) && !is.object(column))

describe_design <- function(design, replications) {
  design <- design %||% data.frame(row.names = 1L)
  if (!is.data.frame(design) || !nrow(design) || any(lengths(lapply(design, dim)) > 0)) {
    refuse("the design must be a data frame, with a row for each condition.")
  }
  if (!is.numeric(replications) || !length(replications) %in% c(1, nrow(design)) ||
    !isTRUE(all(replications >= 1))) {
    refuse("`replications` must be a number from 1 up, or one for each row of the design.")
  }
  script$design <- design
  script$levels <- lapply(design, function(column) {
    if (is_simple(column)) as.vector(column) else labels_of(column)
  })
  script$rows <- vapply(seq_len(nrow(design)), function(row) {
    row_name(lapply(script$levels, `[`, row))
  }, "")
  # What a level means beyond its label.
  script$meanings <- Filter(length, Map(function(column, labels) {
    if (is_simple(column)) levels(column) else as.list(column)[!duplicated(labels)]
  }, design, script$levels))
  list(
    levels = lapply(script$levels, as.list),
    listed = I(names(design)[!vapply(design, is_simple, NA)]),
    replications = I(rep_len(as.integer(replications), nrow(design)))
  )
}

row_name <- function(levels) {
  paste(vapply(levels, function(x) deparse1(if (is.numeric(x)) x + 0 else x), ""), collapse = "|")
}

# A row like those of the script's design, also for levels that only the config has.
condition_of <- function(cell) {
  design <- script$design
  labels <- Map(function(known, level) {
    if (is.null(level)) known[NA_integer_] else if (is.numeric(known)) as.numeric(level) else level
  }, script$levels, cell[names(design)])
  row <- Map(function(column, known, level) {
    if (level %in% known) {
      return(column[match(level, known)])
    }
    if (is.factor(column)) {
      return(factor(level, c(levels(column), level), ordered = is.ordered(column)))
    }
    if (is.integer(column) && isTRUE(level %% 1 == 0)) as.integer(level) else level
  }, design, script$levels, labels)
  if (script$flags$index) row <- c(list(REPLICATION = 0L), row)
  if (is.null(row[["ID"]])) row <- c(list(ID = match(row_name(labels), script$rows)), row)
  classes <- if (inherits(design, "tbl")) c("tbl_df", "tbl")
  structure(row, row.names = c(NA, -1L), class = c(classes, "data.frame"))
}
