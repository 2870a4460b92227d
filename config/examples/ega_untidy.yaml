# Simulated questionnaires that leave a simple structure in one way at a time.
studies:
  untidy:
    kind: ega
    one_at_a_time: true
    design:
      N: [250]
      factor_correlation: [0.5]
      categories: [2]
      loading: [0.6]
      loading_spread: [0, 0.2]
      cross_loading: [0, 0.3]
      cross_loading_sd: [0, 0.1]
      redundant_pairs: [0, 4]
      skew_spread: [0, 2]
    methods: [ega, ega_sufficiency, parallel_pca]
    replicates: 200
