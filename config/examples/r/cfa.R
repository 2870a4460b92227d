library(lavaan)

fit <- function(data, cell, estimator = "ML") {
  model <- cfa("f =~ x1 + x2 + x3 + x4", data, std.lv = TRUE, estimator = estimator)
  if (!lavInspect(model, "converged")) stop(NotConverged())
  first <- parameterEstimates(model)[1, ]
  list(
    loading = Estimate(cell$loading, abs(first$est), first$se),
    fit = PValue(fitMeasures(model, "pvalue"))
  )
}
