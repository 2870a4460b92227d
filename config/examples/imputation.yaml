# Complete cases against multiple imputation. See docs/measures.md.
studies:
  imputation:
    kind: config/examples/imputation.py
    replicates: 1000
    design:
      rate: [0.1, 0.3, 0.5, 0.7]
      mechanism: [MCAR, MAR, MNAR]
    target_mcse: {coverage: 0.005}
