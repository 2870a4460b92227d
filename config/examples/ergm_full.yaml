# Scenarios A and B of Vega Yon and de la Haye (2019) at full size: 30,000 samples of networks,
# each with 100 bootstrap resamples.
seed: 2027

studies:
  ergm:
    replicates: 15000
    methods: [mle, {method: bootstrap, options: {n: 100}}]
    design:
      scenario: [A, B]
