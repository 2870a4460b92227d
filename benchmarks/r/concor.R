source("benchmarks/r/timing.R")
suppressMessages(library(concorR))

ties <- as.matrix(read.csv(file.path(folder, "ties.csv"), row.names = 1))

# concorR takes one mode only, but its single split works on any profiles.
split_twice <- function(profiles) {
  halves <- function(members) {
    side <- concorR:::concor1(profiles[, members])[, 1] > 0
    list(members[!side], members[side])
  }
  blocks <- unlist(lapply(halves(seq_len(ncol(profiles))), halves), recursive = FALSE)
  rep(seq_along(blocks), lengths(blocks))[order(unlist(blocks))]
}

if (case == "concor_two_mode") {
  timed(function() c(split_twice(t(ties)), 4 + split_twice(ties)))
} else {
  timed(
    function() concor(list(ties), nsplit = 2),
    function(found) found$block[match(rownames(ties), found$vertex)]
  )
}
