# simr on the work of benchmarks/mixed_power.py, with half of the replicates on each of two cores.
source("benchmarks/r/timing.R")
suppressMessages(library(simr))
pilot <- read.csv(file.path(folder, "data.csv"), stringsAsFactors = TRUE)

began <- Sys.time()
fit <- lmer(y ~ arm * time + (time | subject), pilot)
fixef(fit)["armb:time"] <- 0.5
halves <- parallel::mclapply(1:2, mc.cores = 2, function(seed) {
  curve <- powerCurve(
    fit, fixed("arm:time", "kr"),
    along = "subject", breaks = c(8, 16, 24, 32, 40), nsim = 500, seed = seed, progress = FALSE
  )
  summary(curve)$mean
})
answer(elapsed(began), (halves[[1]] + halves[[2]]) / 2)
