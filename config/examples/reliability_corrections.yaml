# The corrections for measurement error, on skewed traits that are measured by four Likert items.
studies:
  reliability_corrections:
    kind: reliability
    replicates: 400
    methods:
      - ols
      - {method: sem, label: sem_alpha, options: {reliability: alpha}}
      - {method: sem, label: sem_omega, options: {reliability: omega}}
      - sem_items
      - {method: simex, options: {reliability: omega, draws: 20}}
    design:
      rho_X: [0.6, 0.7, 0.8]
      N: 715                 # 500 training rows
      beta: [0.6, 0.3]
      r_betweenX: 0.4
      items: 4
      loading_ratio: 0.7
      categories: 5
      skew: 1
