# Does permutation importance still find the true predictors, and their order, under error?
studies:
  reliability_importance:
    kind: reliability
    replicates: 50
    methods:
      - {method: ols, options: {importance: 3}}
      - {method: random_forest, options: {importance: 3}}
    design:
      rho_X: [0.4, 0.6, 0.8, 1.0]
      N: 300
      beta: [0.6, 0.45, 0.3, 0, 0]   # two predictors with no effect correlate with the others
      r_betweenX: 0.4
      n_irrelevant: 3
