# A scenario of your own: can 20 or 40 teams of five show transitivity and homophily?
seed: 2027

studies:
  ergm_triads:
    kind: ergm
    replicates: 1000
    methods: [mle]
    design:
      scenario:
        - &teams
          name: 20 teams
          terms: edges + ttriple + nodematch("gender")
          parameters:                       # by label: a number, or a distribution to draw from
            edges: -1.5
            ttriple: {uniform: [-0.6, 0.3]}
            nodematch.gender: {uniform: [0, 2]}
          sizes: {5: 20}                    # nodes: networks, or {5: {poisson: 20}}
          attributes:
            gender: {levels: {woman: 0.5, man: 0.5}}
        - <<: *teams
          name: 40 teams
          sizes: {5: 40}
