# The tables beside this file are simulated, and were written by release 0.1.0 (commit 40cc99c).
seed: 7
studies:
  reliability:
    replicates: 3
    methods: [ols, sem, elastic_net, {method: xgboost, options: {n_estimators: 20}}]
    design: {N: 120, rho_X: [0.6, 1.0]}
  concor:
    replicates: 3
    design: {nodes: 20, imbalance: [1, 2]}
  ega:
    replicates: 3
    methods: [ega, kaiser, parallel_pca, parallel_paf, map, bic]
    design: {N: 120, factors: 3, items_per_factor: 4, factor_correlation: 0.5, categories: [0, 4]}
  ergm:
    replicates: 4
    methods: [mle, {method: bootstrap, options: {n: 20}}]
    design: {scenario: [A, B]}
  mixed:
    replicates: 3
    design: {structure: ar1, plots: 16, missing: 0.1, effect: [0, 1]}
  location:
    kind: location.py
    replicates: 5
    design: {size: [5, 12]}
