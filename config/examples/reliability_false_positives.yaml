# After Westfall and Yarkoni (2016): X2 has no effect, but correlates with X1, which has one. How
# often is X2 significant when X1, which should be controlled for, is measured badly?
studies:
  reliability_false_positives:
    kind: reliability
    replicates: 500
    methods: [ols, sem]
    design:
      rho_X: [0.6, 0.7, 0.8, 0.9, 1.0]
      N: [143, 429, 1429]    # 100, 300 and 1,000 training rows
      beta: [0.6, 0]
      r_betweenX: 0.5
      R2_target: 0.4
