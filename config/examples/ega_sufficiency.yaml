# EGA as published beside the default of `ega.fit`, on five kinds of simulated items. Each kind has
# a study of 0 or 1 factor (36 cells) and one of several (108 cells), with 8 to 40 items.
seed: 60221
studies:
  few_continuous: &study
    kind: ega
    replicates: 20
    methods: [ega, ega_sufficiency]
    design: &few
      N: [150, 400, 1000]
      factors: [0, 1]
      items_per_factor: [8, 20, 40]
      loading: [0.55, 0.7]
      loading_spread: 0.15
  several_continuous:
    <<: *study
    design: &several
      N: [150, 400, 1000]
      factors: [2, 3, 5]
      items_per_factor: [4, 8]
      factor_correlation: [0.2, 0.5, 0.7]
      loading: [0.55, 0.7]
      loading_spread: 0.15

  # Five-point items, most answers at the low end.
  few_skewed:
    <<: *study
    design: {<<: *few, categories: 5, threshold_shift: 0.8, threshold_spread: 0.5}
  several_skewed:
    <<: *study
    design: {<<: *several, categories: 5, threshold_shift: 0.8, threshold_spread: 0.5}

  # Binary items that 16% to 84% endorse.
  few_binary:
    <<: *study
    design: {<<: *few, categories: 2, threshold_spread: 1.0}
  several_binary:
    <<: *study
    design: {<<: *several, categories: 2, threshold_spread: 1.0}

  # Binary items that 4% to 10% endorse.
  few_rare:
    <<: *study
    design: {<<: *few, categories: 2, threshold_shift: 1.5, threshold_spread: 0.2}
  several_rare:
    <<: *study
    design: {<<: *several, categories: 2, threshold_shift: 1.5, threshold_spread: 0.2}

  # Five-point items with 30% of the answers missing at random.
  few_incomplete:
    <<: *study
    design: {<<: *few, categories: 5, missing: 0.3}
  several_incomplete:
    <<: *study
    design: {<<: *several, categories: 5, missing: 0.3}
