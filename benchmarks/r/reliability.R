# The reliability study as a SimDesign user would write it, on two cores, without figures.
began <- Sys.time()
source("benchmarks/r/timing.R")
source("benchmarks/r/reliability_learners.R")
if (case %in% names(single_fits)) {
  single_fits[[case]]()
  quit()
}
suppressMessages(library(SimDesign))
study <- jsonlite::fromJSON(file.path(folder, "config.yaml"))$studies$reliability
setwd(folder)
if (file.exists("replicates.json")) study$replicates <- jsonlite::fromJSON("replicates.json")

design <- do.call(createDesign, study$design[names(study$design) != "beta"])

generate <- function(condition, fixed_objects) {
  beta <- c(.6, .5, .4, .3)
  n <- condition$N
  latent <- matrix(rnorm(n * 4), n)
  noise <- sqrt(sum(beta^2) * (1 - condition$R2_target) / condition$R2_target)
  X <- sqrt(condition$rho_X) * latent + sqrt(1 - condition$rho_X) * matrix(rnorm(n * 4), n)
  data.frame(X, y = drop(latent %*% beta) + rnorm(n, sd = noise))
}

analyse <- function(condition, dat, fixed_objects) {
  rows <- sample(nrow(dat), round(.7 * nrow(dat)))
  train <- dat[rows, ]
  test <- dat[-rows, ]
  scores <- function(predicted) {
    mse <- mean((test$y - predicted)^2)
    c(R2 = 1 - mse / var(test$y), RMSE = sqrt(mse))
  }
  out <- c(ols = scores(predict(lm(y ~ ., train), test)))
  if ("xgboost" %in% fixed_objects) {
    predicted <- boosting(as.matrix(train[1:4]), train$y, as.matrix(test[1:4]))
    out <- c(out, xgboost = scores(predicted))
  }
  out
}

if (case == "wide") {
  generate <- generate_wide
  analyse <- analyse_wide
  study$methods <- c("elastic_net", "products", "random_forest", "xgboost")
}

summarise <- function(condition, results, fixed_objects) colMeans(results)

found <- runSimulation(
  design, study$replicates, generate, analyse, summarise,
  fixed_objects = study$methods, parallel = TRUE, ncores = 2, save = FALSE, verbose = FALSE
)
answer(elapsed(began), colMeans(found[paste0(study$methods, ".RMSE")]) |> unname())
