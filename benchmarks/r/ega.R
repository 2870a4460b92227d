source("benchmarks/r/timing.R")
options(mc.cores = 1)
items <- read.csv(file.path(folder, "items.csv"))

found <- function(network, membership) {
  numbers <- match(membership, unique(na.omit(membership)), nomatch = 0)
  c(sum(network != 0) / 2, sum(abs(network)) / ncol(network), numbers)
}

membership <- (seq_along(items) - 1) %/% 5 + 1
groups <- split(names(items), membership)
model <- paste0("f", names(groups), " =~ ", sapply(groups, paste, collapse = " + "))
quietly <- function(value) suppressWarnings(suppressMessages(value))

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
  measures <- c("cfi", "chisq", "rmsea", "srmr", "tli")
  ordinal <- case == "cfa_wlsmv"
  if (ordinal) measures <- sort(c(measures, paste0(measures[-4], ".scaled")))
  timed(function() {
    fit <- lavaan::cfa(model, items, std.lv = TRUE, ordered = ordinal)
    loadings <- lavaan::standardizedSolution(fit)[seq_along(items), ]
    c(as.numeric(lavaan::fitMeasures(fit, measures)), loadings$est.std, loadings$se)
  })
} else if (startsWith(case, "modified")) {
  gaps <- case == "modified_gaps"
  if (gaps) items[matrix(seq_len(prod(dim(items)))^2 %% 101 < 2, nrow(items), byrow = TRUE)] <- NA
  timed(function() {
    fit <- lavaan::cfa(
      c(model, "f2 =~ i1", "i2 ~~ i9"), items,
      std.lv = TRUE, ordered = !gaps, missing = if (gaps) "ml" else "listwise"
    )
    robust <- lavaan::fitMeasures(fit, c("cfi.robust", "tli.robust", "rmsea.ci.upper.robust"))
    c(as.numeric(robust), sort(lavaan::modindices(fit)$mi))
  })
} else if (case == "uva") {
  timed(function() EGAnet::UVA(items), function(result) c(result$wto$matrix))
} else if (case == "scores") {
  fit <- EGAnet::EGA(items, plot.EGA = FALSE)
  timed(function() quietly(EGAnet::net.scores(items, fit)), function(result) c(result$scores$std.scores))
} else if (case == "omega") {
  timed(function() {
    c(sapply(groups, function(own) {
      capture.output(omega <- quietly(psych::omega(items[own], 1, plot = FALSE)))
      c(psych::alpha(items[own])$total$raw_alpha, omega$omega.tot)
    }))
  })
} else if (case == "efa") {
  timed(function() quietly(psych::fa(items, 4, scores = "none")), function(result) c(result$loadings))
} else if (case == "louvain") {
  timed(
    function() EGAnet::EGA(items, algorithm = "louvain", plot.EGA = FALSE),
    function(result) found(result$network, result$wc)
  )
} else if (case == "leiden") {
  # EGAnet runs Leiden once, so the consensus is made of igraph's runs on its network.
  timed(function() {
    network <- EGAnet::EGA(items, plot.EGA = FALSE)$network
    graph <- EGAnet::convert2igraph(abs(network))
    runs <- replicate(1000, igraph::cluster_leiden(graph, "modularity")$membership, FALSE)
    found(network, runs[[which.max(tabulate(match(runs, runs)))]])
  })
} else if (case == "hierarchical") {
  timed(
    function() quietly(EGAnet::hierEGA(items, plot.EGA = FALSE)),
    function(result) {
      with(result, c(found(lower_order$network, lower_order$wc), found(higher_order$network, higher_order$wc)))
    }
  )
} else if (case == "invariance") {
  timed(
    function() {
      quietly(EGAnet::invariance(
        items, rep_len(1:2, nrow(items)), membership, iter = 500, ncores = 1, seed = 1, verbose = FALSE
      ))
    },
    function(result) with(result$results[[1]][names(items), ], list(Difference, p))
  )
} else {
  timed(
    function() {
      capture.output(result <- psych::fa.parallel(items, n.iter = 20, plot = FALSE, sim = FALSE))
      result
    },
    function(result) c(result$ncomp, result$nfact, result$fa.values)
  )
}
