# Are the degree rules biased by block size? 432 cells; docs/concor.md gives the finding.
studies:
  concor_full:
    kind: concor
    replicates: 200
    design:
      nodes: [40, 80]
      blocks: [2, 3, 4]
      imbalance: [1, 2, 4, 8]
      pattern: [cohesive, core_periphery, hierarchy]
      noise: [0.1, 0.2, 0.3]
      relations: [1, 3]
    plot:
      panels: [pattern]
      at: {nodes: 80, blocks: 4, noise: 0.2, relations: 1}
