# config/examples/equal_means.yaml in SimDesign, beside our results for it. From the checkout:
#   snakemake --cores 2 --configfile config/examples/equal_means.yaml
#   Rscript benchmarks/r/equal_means.R results/equal_means/perf_agg.csv
suppressMessages(library(SimDesign))
ours <- read.csv(commandArgs(TRUE)[1])
factors <- c("n1", "n2", "sd_ratio", "skew", "effect")
design <- unique(ours[factors])

# Fleishman's b, c and d for a skew, with the excess kurtosis of a gamma distribution.
fleishman <- function(skew) {
  misfit <- function(p) {
    b <- p[1]; c <- p[2]; d <- p[3]
    kurtosis <- 24 * (b * d + c^2 * (1 + b^2 + 28 * b * d) +
      d^2 * (12 + 48 * b * d + 141 * c^2 + 225 * d^2))
    (b^2 + 6 * b * d + 2 * c^2 + 15 * d^2 - 1)^2 +
      (2 * c * (b^2 + 24 * b * d + 105 * d^2 + 2) - skew)^2 + (kurtosis - 1.5 * skew^2)^2
  }
  nlminb(c(1, 0, 0), misfit)$par
}
cubics <- sapply(as.character(unique(design$skew)), \(skew) fleishman(as.numeric(skew)))

generate <- function(condition, fixed_objects) {
  p <- fixed_objects[, as.character(condition$skew)]
  errors <- function(n) {
    z <- rnorm(n)
    -p[2] + p[1] * z + p[2] * z^2 + p[3] * z^3
  }
  list(x = errors(condition$n1), y = condition$effect + condition$sd_ratio * errors(condition$n2))
}
analyse <- function(condition, dat, fixed_objects) {
  c(student = t.test(dat$x, dat$y, var.equal = TRUE)$p.value, welch = t.test(dat$x, dat$y)$p.value)
}
summarise <- function(condition, results, fixed_objects) EDR(results, alpha = .05)

n <- max(ours$n)
theirs <- runSimulation(
  do.call(createDesign, c(design, fully.crossed = FALSE)), n, generate, analyse, summarise,
  fixed_objects = cubics, seed = seq_len(nrow(design)), save = FALSE, verbose = FALSE
)
both <- merge(ours, as.data.frame(theirs)[c(factors, "student", "welch")])
both$theirs <- ifelse(both$method == "student", both$student, both$welch)
mean_rate <- (both$reject + both$theirs) / 2
z <- (both$reject - both$theirs) / sqrt(pmax(2 * mean_rate * (1 - mean_rate) / n, 1e-12))
print(subset(both, effect == 0 & sd_ratio > 1)[c(factors, "method", "reject", "theirs")])
cat(sprintf("%d rates; z: root mean square %.2f, largest %.2f\n", length(z), sqrt(mean(z^2)), max(abs(z))))
