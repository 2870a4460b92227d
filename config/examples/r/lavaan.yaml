studies:
  loadings:
    kind: config/examples/r/loadings.py
    replicates: 200
    design: {N: [100, 400]}
    methods:
      - {method: cfa, sweep: {estimator: [ML, GLS]}}
