source("benchmarks/r/timing.R")
options(mc.cores = 1)
items <- read.csv(file.path(folder, "items.csv"))

found <- function(network, membership) {
  numbers <- match(membership, unique(na.omit(membership)), nomatch = 0)
  c(sum(network != 0) / 2, sum(abs(network)) / ncol(network), numbers)
}

if (case == "ega_matrix") {
  correlations <- cor(items)
  timed(function() {
    network <- suppressWarnings(suppressMessages(
      qgraph::EBICglasso(correlations, nrow(items), lambda.min.ratio = 0.1)
    ))
    graph <- igraph::graph_from_adjacency_matrix(abs(network), "max", weighted = TRUE)
    found(network, igraph::cluster_walktrap(graph)$membership)
  })
} else if (startsWith(case, "ega_bootstrap")) {
  type <- if (case == "ega_bootstrap") "parametric" else "resampling"
  timed(
    function() {
      EGAnet::bootEGA(
        items, iter = 500, type = type, ncores = 1, seed = 1, typicalStructure = TRUE,
        plot.itemStability = FALSE, plot.typicalStructure = FALSE, verbose = FALSE
      )
    },
    function(result) tabulate(apply(result$boot.wc, 1, function(x) length(unique(na.omit(x)))), 6) / 500
  )
} else if (startsWith(case, "ega")) {
  timed(
    function() EGAnet::EGA(items, plot.EGA = FALSE, verbose = FALSE),
    function(result) found(result$network, result$wc)
  )
} else if (startsWith(case, "cfa")) {
  groups <- split(names(items), (seq_along(items) - 1) %/% 5)
  model <- paste0("f", names(groups), " =~ ", sapply(groups, paste, collapse = " + "))
  measures <- c("cfi", "chisq", "rmsea", "srmr", "tli")
  ordinal <- case == "cfa_wlsmv"
  if (ordinal) measures <- sort(c(measures, paste0(measures[-4], ".scaled")))
  timed(function() {
    fit <- lavaan::cfa(model, items, std.lv = TRUE, ordered = ordinal)
    loadings <- lavaan::standardizedSolution(fit)[seq_along(items), ]
    c(as.numeric(lavaan::fitMeasures(fit, measures)), loadings$est.std, loadings$se)
  })
} else {
  timed(
    function() {
      capture.output(result <- psych::fa.parallel(items, n.iter = 20, plot = FALSE, sim = FALSE))
      result
    },
    function(result) c(result$ncomp, result$nfact, result$fa.values)
  )
}
