# Advice ties in 42 simulated teams of 3 to 5; no real people. The ties were drawn with
# `ergm.simulate` from the model "full", at mutual 0.8, edges -1.2, triangle 0.15,
# nodematch.male 0.4, diff.t-h.Empathy -0.3 and nodematch.nonwhite 0.1.
seed: 2027

analyses:
  simulated_teams:
    kind: ergm
    data: data/raw/ergm_simulated_ties.csv     # team, from, to
    nodes: data/raw/ergm_simulated_nodes.csv   # team, node, attributes; keeps isolates
    network: team
    models:
      reciprocity: mutual + edges
      by size: mutual + edges + edges:size(4:5)
      full: &full mutual + edges + triangle + nodematch("male") + diff("Empathy") + nodematch("nonwhite")
      full without size 3: {terms: *full, exclude_sizes: 3}
    gof: isolates                              # besides degrees, triads and each model's own
    bootstrap: 0                               # resamples of the teams, such as 500
