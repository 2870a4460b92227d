# ergmito on the networks that benchmarks/ergm.py wrote.
source("benchmarks/r/timing.R")
suppressMessages(if (case == "ergm_gwdegree") library(ergm) else library(ergmito))

data <- jsonlite::read_json(file.path(folder, "data.json"))
as_matrices <- function(each) lapply(each, function(rows) do.call(rbind, lapply(rows, unlist)))
with_covariate <- function(nets, name, matrices) {
  # ergmito wants a vertex attribute of that name too, and shares its tables where those agree.
  lapply(seq_along(nets), function(i) {
    net <- nets[[i]]
    network::set.vertex.attribute(net, name, i)
    network::set.network.attribute(net, name, matrices[[i]])
    net
  })
}
nets <- as_matrices(data$networks)
if (case %in% c("ergm_teams", "ergm_mix")) {
  nets <- Map(
    function(y, own) network::network(y, vertex.attr = lapply(own, unlist)),
    nets, data$attributes
  )
}
if (case == "ergm_mix") nets <- with_covariate(nets, "w", as_matrices(data$covariates$w))
if (case == "ergm_waves") {
  before <- as_matrices(data$before)
  nets <- lapply(nets, network::network)
  nets <- with_covariate(nets, "same", lapply(before, function(y) 2 * y - 1))
  nets <- with_covariate(nets, "back", lapply(before, t))
  data$terms <- "edges + mutual + ttriple + edgecov('same') + edgecov('back')"
}
model <- as.formula(paste("nets ~", data$terms))
# It warns of the boundary as soon as one network lies on it.
run <- function() suppressWarnings(ergmito(model))
values <- function(fit) unname(c(coef(fit), sqrt(diag(vcov(fit))), logLik(fit)))

if (case == "ergm_study") {
  # Three million fits, shared between two cores.
  fit <- run()
  seconds <- median(replicate(30, {
    began <- Sys.time()
    run()
    elapsed(began)
  }))
  answer(seconds * 3e6 / 2, values(fit))
} else if (case == "ergm_offset") {
  update <- ~ . - ttriple + offset(I(0.1 * ttriple))
  timed(function() suppressWarnings(ergmito(nets ~ edges + mutual + ttriple, model_update = update)), values)
} else if (case == "ergm_gwdegree") {
  # ergmito refuses geometrically weighted terms, so ergm lists the graphs.
  timed(function() {
    of <- function(y) as.formula(paste("y ~", data$terms))
    nets <- lapply(nets, network::network)
    total <- Reduce(`+`, lapply(nets, function(y) summary(of(y))))
    every <- ergm.allstats(of(network::network.initialize(5)))
    weights <- function(theta) drop(every$weights * exp(every$statmat %*% theta))
    loss <- function(theta) length(nets) * log(sum(weights(theta))) - sum(theta * total)
    found <- optim(0 * total, loss, method = "BFGS", hessian = TRUE, control = list(reltol = 1e-14))
    unname(c(found$par, sqrt(diag(solve(found$hessian))), -found$value))
  })
} else if (case == "ergm_gof") {
  fit <- run()
  counted <- ~ idegree(0:3) + odegree(0:3) + triadcensus(0:15)
  timed(function() suppressWarnings(gof_ergmito(fit, GOF = counted)), function(found) {
    unname(Reduce(`+`, lapply(found$ranges, function(range) range[-(1:2), "mean"])))
  })
} else {
  timed(run, values)
}
