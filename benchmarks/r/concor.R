source("benchmarks/r/timing.R")
suppressMessages(library(concorR))

ties <- as.matrix(read.csv(file.path(folder, "ties.csv"), row.names = 1))
timed(
  function() concor(list(ties), nsplit = 2),
  function(found) found$block[match(rownames(ties), found$vertex)]
)
