# The chi-square test of a one-factor model. Both sides run this file as it is.
library(SimDesign)
library(lavaan)

Design <- createDesign(N = c(100, 400), loading = c(0.5, 0.7))

Generate <- function(condition, fixed_objects) {
  Attach(condition)
  noise <- matrix(rnorm(N * 6, sd = sqrt(1 - loading^2)), N)
  setNames(as.data.frame(loading * rnorm(N) + noise), paste0("x", 1:6))
}

Analyse <- function(condition, dat, fixed_objects) {
  fit <- cfa("f =~ x1 + x2 + x3 + x4 + x5 + x6", dat, std.lv = TRUE)
  c(p = lavInspect(fit, "test")$standard$pvalue, first = abs(coef(fit)[[1]]))
}

Summarise <- function(condition, results, fixed_objects) {
  c(rate = mean(results$p < 0.05), bias = bias(results$first, condition$loading))
}

found <- runSimulation(
  Design, replications = 1000, generate = Generate, analyse = Analyse, summarise = Summarise,
  parallel = TRUE, ncores = 2, save = FALSE, verbose = FALSE
)
