# How many teams show that people seek advice from their own sex, at a log-odds of 0.4?
# The pilot is simulated: 42 teams of 3 to 5. ergm_analysis.yaml says how.
studies:
  teams:
    kind: ergm_power
    replicates: 1000
    design:
      data: data/raw/ergm_simulated_ties.csv
      nodes: data/raw/ergm_simulated_nodes.csv
      network: team
      terms: mutual + edges + triangle + nodematch("male")
      test: nodematch.male
      effect: 0.4
      teams: [20, 40, 60, 80]
