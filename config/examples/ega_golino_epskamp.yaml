# The design of Golino and Epskamp (2017, PLoS ONE 12, e0174035): 64 cells of 500 datasets.
# The loading and the continuous items are this example's own choices.
studies:
  ega_golino_epskamp:
    kind: ega
    replicates: 500
    methods: [ega, kaiser, parallel_pca, parallel_paf, map, vss1, vss2, bic, empirical_bic, ebic]
    design:
      N: [100, 500, 1000, 5000]
      factors: [2, 4]
      items_per_factor: [5, 10]
      factor_correlation: [0.0, 0.2, 0.5, 0.7]
      loading: 0.7
      categories: 0
