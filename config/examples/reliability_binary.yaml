# A risk model is built under one reliability, and used under another.
studies:
  reliability_binary:
    kind: reliability
    replicates: 100
    methods:
      - logistic
      - calibration
      - xgboost_tuned
      - random_forest
    design:
      rho_X_test: [0.5, 0.7, 0.9]
      rho_X: 0.7
      prevalence: 0.2
      r_betweenX: 0.3
