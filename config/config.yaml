# The default run. config/README.md describes every setting.
seed: 2027

studies:
  reliability:               # names results/reliability/ and the target `snakemake reliability`
    replicates: 50           # datasets per cell; raise it later and only the new ones are run
    batch_size: 25           # replicates per job; leave it out for large runs
    methods: [ols, sem, xgboost]
    design:                  # a list sweeps, a single value is fixed, an absent factor is its default
      N: 1000
      rho_X: [0.6, 0.8, 1.0]
      beta: [0.6, 0.5, 0.4, 0.3]   # a vector; to sweep it, give a list of lists
      R2_target: 0.5

  concor:                    # blockmodels of networks with planted positions
    replicates: 100          # methods: CONCOR's partition, and five rules for linking blocks
    design:
      nodes: 40
      blocks: 4
      imbalance: [1, 2, 4, 8]   # the largest block's size over the smallest's
      pattern: [cohesive, core_periphery, hierarchy]
      noise: 0.2             # the chance that a tie departs from the pattern

  ega:                       # how many dimensions has a questionnaire?
    replicates: 30
    methods: [ega, kaiser, parallel_pca, parallel_paf, map, bic]
    design:
      N: [100, 250, 1000]
      factors: 4
      items_per_factor: 5
      factor_correlation: [0.2, 0.7]
      categories: 0          # continuous items; 2 for binary, 5 for a five-point scale

  ergm:                      # bias and power of exact ERGMs on pooled small networks
    replicates: 1000
    methods: [mle, bootstrap]
    design:
      scenario: [A, B]       # config/examples/ergm_triads.yaml shows how to write your own

  mixed:                     # which covariance structure is chosen, and do the tests then hold?
    replicates: 50
    design:
      structure: [iid, cs, ar1]   # the true correlation within a plot
      plots: 16              # 4 treatments in 4 blocks
      missing: 0.1
      effect: [0, 1]         # 0 gives the type I error, and 1 the power
