studies:
  skewed:
    kind: config/examples/r/skewed.R
