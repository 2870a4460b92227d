# ergmito on the networks that benchmarks/ergm.py wrote.
source("benchmarks/r/timing.R")
suppressMessages(library(ergmito))
options(warn = -1)  # it warns of the boundary whenever one network is empty

data <- jsonlite::read_json(file.path(folder, "data.json"))
nets <- lapply(data$networks, function(rows) do.call(rbind, lapply(rows, unlist)))
if (case == "ergm_teams") {
  nets <- Map(
    function(y, own) network::network(y, vertex.attr = lapply(own, unlist)),
    nets, data$attributes
  )
}
model <- as.formula(paste("nets ~", data$terms))
values <- function(fit) unname(c(coef(fit), sqrt(diag(vcov(fit))), logLik(fit)))

if (case == "ergm_study") {
  # Three million fits, shared between two cores.
  fit <- ergmito(model)
  seconds <- median(replicate(30, {
    began <- Sys.time()
    ergmito(model)
    elapsed(began)
  }))
  answer(seconds * 3e6 / 2, values(fit))
} else {
  timed(function() ergmito(model), values)
}
