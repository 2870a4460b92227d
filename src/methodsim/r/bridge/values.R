# Values on their way to Python, which reads only vectors and lists with a few attributes.

plain <- function(x) {
  if (is.null(x)) {
    return(NULL)
  }
  if (is.data.frame(x)) {
    return(plain_frame(x))
  }
  if (inherits(x, "Matrix")) x <- as.matrix(x)
  if (inherits(x, c("Date", "POSIXt"))) {
    return(structure(as.numeric(as.POSIXct(x)), class = "POSIXct"))
  }
  if (inherits(x, "integer64")) x <- as.character(x)
  if (is.language(x)) x <- deparse1(x)
  if (!is.atomic(x) && !is.list(x)) {
    stop(
      "an object of class ", class(x)[1], " cannot be passed to Python. ",
      "Return numbers, text or data frames, alone or in lists.",
      call. = FALSE
    )
  }
  marks <- list(names = names(x), class = oldClass(x), levels = if (is.factor(x)) levels(x))
  if (length(dim(x)) > 1 && !is.list(x)) marks <- list(dim = dim(x), dimnames = dimnames(x))
  attributes(x) <- NULL
  if (is.list(x)) x <- lapply(x, plain)
  if (is.character(x)) x <- enc2utf8(x)
  attributes(x) <- lapply(marks, plain)
  x
}

plain_frame <- function(x) {
  # A matrix in one column, as scale() leaves it, becomes ordinary columns.
  if (any(lengths(lapply(x, dim)) > 1)) x <- do.call(data.frame, c(x, check.names = FALSE))
  rows <- attr(x, "row.names")
  structure(
    lapply(unname(as.list(x)), plain),
    names = plain(names(x)), row.names = plain(rows), class = "data.frame"
  )
}

# What a method may call, beside R's own functions.
helpers <- list(
  PValue = function(p) structure(list(p = p), class = "PValue"),
  Estimate = function(truth, estimate, se = NULL, lower = NULL, upper = NULL, df = NULL,
                      null = 0, level = 0.95) {
    structure(mget(names(formals())), class = "Estimate")
  },
  NotConverged = function(message = "it did not converge") {
    errorCondition(message, class = "not_converged")
  },
  FitError = function(message) errorCondition(message, class = "fit_error")
)
