# A two-sample t test, as a SimDesign user would write it. Both sides run this file as it is.
library(SimDesign)

Design <- createDesign(N = c(20, 50), effect = c(0, 0.5))

Generate <- function(condition, fixed_objects) {
  list(x = rnorm(condition$N), y = rnorm(condition$N, condition$effect))
}

Analyse <- function(condition, dat, fixed_objects) {
  c(p = t.test(dat$x, dat$y)$p.value)
}

Summarise <- function(condition, results, fixed_objects) {
  c(rate = mean(results$p < 0.05))
}

found <- runSimulation(
  Design, replications = 100000, generate = Generate, analyse = Analyse, summarise = Summarise,
  parallel = TRUE, ncores = 2, save = FALSE, verbose = FALSE
)
