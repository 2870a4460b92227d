# Shared by the peers' scripts, which run as: Rscript benchmarks/r/KIND.R CASE FOLDER
case <- commandArgs(TRUE)[1]
folder <- commandArgs(TRUE)[2]

answer <- function(seconds, value) {
  cat("\n", jsonlite::toJSON(list(seconds = jsonlite::unbox(seconds), answer = value), digits = NA), "\n", sep = "")
}

elapsed <- function(began) as.numeric(Sys.time() - began, units = "secs")

# The median time of call() over about two seconds. The first call warms up, unless it is slow.
timed <- function(call, summary = identity, seconds = 2) {
  began <- Sys.time()
  result <- call()
  times <- if (elapsed(began) > 10) elapsed(began) else c()
  while (sum(times) < seconds) {
    began <- Sys.time()
    result <- call()
    times <- c(times, elapsed(began))
  }
  answer(median(times), summary(result))
}
