library(SimDesign)

Design <- createDesign(N = c(10, 40, 160), shape = c(1, 8))

Generate <- function(condition, fixed_objects) {
  Attach(condition)
  rgamma(N, shape) - shape
}

Analyse <- function(condition, dat, fixed_objects) {
  c(t = t.test(dat)$p.value, signed_rank = wilcox.test(dat)$p.value)
}

Summarise <- function(condition, results, fixed_objects) {
  EDR(results, alpha = 0.05)
}

res <- runSimulation(Design, replications = 2000, generate = Generate, analyse = Analyse,
                     summarise = Summarise, parallel = TRUE)
