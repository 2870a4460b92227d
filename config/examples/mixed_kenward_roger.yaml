# The size of Kenward and Roger's tests of 1997 and 2009 in small trials. They differ only where the
# covariance is not linear in its parameters, as under AR(1) and with variances that multiply.
seed: 2027

studies:
  mixed:
    replicates: 2000
    methods: [oracle, aic]
    design: {structure: ar1, heterogeneity: [1, 4], plots: 12, times: 4, missing: 0.15, kr_2009: true}
