# The full mixed-model study: 240 cells of 1,000 trials, with eight REML fits to each.
seed: 2027

studies:
  mixed:
    replicates: 1000
    design:
      structure: [iid, cs, ar1, toep, us]
      rho: 0.6
      heterogeneity: [1, 4]      # the last time's variance over the first's
      plots: [12, 20, 40]        # 4 treatments in 3, 5 and 10 blocks
      times: [4, 6]
      effect: [0, 1]             # 0 gives the type I error, and 1 the power
      missing: [0, 0.15]
    plot: {panels: [effect, heterogeneity], at: {plots: 20, times: 4, missing: 0.15}}
