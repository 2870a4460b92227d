# Student's against Welch's t test. See docs/measures.md.
studies:
  equal_means:
    kind: config/examples/equal_means.py
    replicates: 2000
    conditions: [{n1: 20, n2: 20}, {n1: 30, n2: 10}, {n1: 10, n2: 30}]
    design:
      sd_ratio: [1, 3]
      skew: [0, 2]
      effect: [0, 0.5, 1, 2]
    common_random_numbers: [effect]
    alpha: [0.05, 0.01]
