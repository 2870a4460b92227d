seed: 7
studies:
  location:
    kind: location.py
    replicates: 5
    batch_size: 3
    design: {size: [5, 12]}
  reliability:
    replicates: 2
    methods: [ols]
    design: {N: 120, rho_X: 0.6}
