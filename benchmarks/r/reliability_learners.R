# The learners with methodsim's default settings, on one thread. Sourced by reliability.R.

boosting <- function(X, y, new) {
  settings <- list(eta = .05, max_depth = 4, subsample = .8, colsample_bytree = .8, nthread = 1)
  rows <- xgboost::xgb.DMatrix(X, label = y, nthread = 1)
  predict(xgboost::xgb.train(settings, rows, nrounds = 300, verbose = 0), new)
}

forest <- function(X, y, new) {
  model <- ranger::ranger(
    x = X, y = y, num.trees = 200, mtry = ncol(X) %/% 2, min.bucket = 5,
    oob.error = FALSE, num.threads = 1
  )
  predict(model, new, num.threads = 1)$predictions
}

# The same columns, folds, penalties and mixing ratios.
elastic_net <- function(X, y, new, products) {
  n <- nrow(X)
  standardise <- function(all) {
    centre <- colMeans(all[1:n, ])
    t((t(all) - centre) / sqrt(colMeans(all[1:n, ]^2) - centre^2))
  }
  all <- standardise(rbind(X, new))
  if (products) {
    pairs <- combn(ncol(all), 2)
    all <- standardise(cbind(all, all[, pairs[1, ]] * all[, pairs[2, ]]))
  }
  X <- all[1:n, ]
  largest <- max(abs(crossprod(X, y - mean(y)))) / n
  steps <- (if (ncol(X) >= n) .01 else .001)^(0:49 / 49)
  ratios <- c(.5, 1)
  fits <- lapply(ratios, function(ratio) {
    glmnet::cv.glmnet(
      X, y, alpha = ratio, lambda = largest / ratio * steps,
      foldid = sort(rep_len(1:5, n)), standardize = FALSE
    )
  })
  best <- which.min(sapply(fits, function(fit) min(fit$cvm)))
  predicted <- drop(predict(fits[[best]], all[-(1:n), ], s = "lambda.min"))
  list(chosen = c(fits[[best]]$lambda.min, ratios[best]), predicted = predicted)
}

split_rows <- function(table, n) {
  X <- as.matrix(table[-ncol(table)])
  y <- table[[ncol(table)]]
  list(X = X[1:n, ], y = y[1:n], new = X[-(1:n), ], truth = y[-(1:n)])
}

prepared <- function(n) split_rows(read.csv(file.path(folder, paste0(n, ".csv")), header = FALSE), n)

time_elastic_net <- function(n) {
  d <- prepared(n)
  timed(function() elastic_net(d$X, d$y, d$new, TRUE)$chosen)
}

single_fits <- list(
  elastic_net_300 = function() time_elastic_net(300),
  elastic_net_1000 = function() time_elastic_net(1000),
  forests = function() {
    set.seed(1)
    cases <- lapply(c(100, 300, 1000), prepared)
    timed(function() sapply(cases, function(d) sqrt(mean((d$truth - forest(d$X, d$y, d$new))^2))))
  }
)

# The wide design: four true predictors with slopes of .5, and products of neighbours.
generate_wide <- function(condition, fixed_objects) {
  n <- condition$N
  k <- 4 + condition$n_irrelevant
  r <- condition$r_betweenX
  share <- condition$nonlinear_share
  sigma <- r + diag(1 - r, 4)
  latent <- matrix(rnorm(n * k), n)
  latent[, 1:4] <- latent[, 1:4] %*% chol(sigma)
  signal <- sum(sigma) / 4
  after <- c(2, 3, 4, 1)
  spread <- sum(sigma * sigma[after, after] + sigma[, after] * sigma[after, ])
  y <- sqrt(1 - share) * rowSums(latent[, 1:4]) / 2 +
    sqrt(share * signal / spread) * rowSums(latent[, 1:4] * latent[, after]) +
    rnorm(n, sd = sqrt(signal / condition$R2_target - signal))
  data.frame(sqrt(condition$rho_X) * latent + sqrt(1 - condition$rho_X) * rnorm(n * k), y)
}

analyse_wide <- function(condition, dat, fixed_objects) {
  d <- split_rows(dat, round(.7 * nrow(dat)))
  scores <- function(predicted) {
    mse <- mean((d$truth - predicted)^2)
    c(R2 = 1 - mse / var(d$truth), RMSE = sqrt(mse))
  }
  c(
    elastic_net = scores(elastic_net(d$X, d$y, d$new, FALSE)$predicted),
    products = scores(elastic_net(d$X, d$y, d$new, TRUE)$predicted),
    random_forest = scores(forest(d$X, d$y, d$new)),
    xgboost = scores(boosting(d$X, d$y, d$new))
  )
}
