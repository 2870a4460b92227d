# ergmito on the networks that benchmarks/ergm.py wrote.
source("benchmarks/r/timing.R")
suppressMessages(library(ergmito))

data <- jsonlite::read_json(file.path(folder, "data.json"))
nets <- lapply(data$networks, function(rows) do.call(rbind, lapply(rows, unlist)))
if (case == "ergm_teams") {
  nets <- Map(
    function(y, own) network::network(y, vertex.attr = lapply(own, unlist)),
    nets, data$attributes
  )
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
} else {
  timed(run, values)
}
