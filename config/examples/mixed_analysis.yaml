# Choose a variance structure for a trial, then test and compare its varieties.
# data/raw/mixed_trial.csv is simulated: 4 varieties in 6 blocks, measured in 5 weeks, with errors
# that are autocorrelated and grow over time.
analyses:
  trial:
    kind: mixed
    data: data/raw/mixed_trial.csv
    response: Plant height
    factors: [variety, week]         # their numbers are labels, not slopes
    fixed: [variety*week, variety + week]   # several are compared by ML
    random: (1|block)                # in every candidate
    structures:
      independent: iid
      split plot: (1|plot)
      AR(1): ar1(week|plot)
      heterogeneous AR(1): ar1(week|plot) * diag(week)
      Toeplitz: toep(week|plot)
      unstructured: us(week|plot)
    means: [variety, variety | week]
