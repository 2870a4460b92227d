# How many blocks show that variety 4 is 2 cm taller than variety 1, over the five weeks?
# The pilot, data/raw/mixed_trial.csv, is simulated: 4 varieties in 6 blocks.
studies:
  blocks:
    kind: mixed_power
    replicates: 1000
    design:
      data: data/raw/mixed_trial.csv
      formula: Plant height ~ variety*week + block
      residual: ar1(week|plot) * diag(week)
      factors: [variety, week]           # their numbers are labels, not slopes
      test: {variety: {4: 1, 1: -1}}     # a contrast of marginal means
      effect: 2
      unit: block                        # a new block brings its own plots
      units: [6, 12, 18, 24]
      dropout: [0, 0.2]                  # the share of plots that are lost by week 5
