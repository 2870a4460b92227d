# CONCOR on simulated data: advice and friendship among 24 people. 23 were planted in four
# positions (the column `planted` of concor_nodes.csv), and one is an isolate. Both analyses read
# the same ties, in the two forms that a file may take.
analyses:
  office:
    kind: concor
    data: data/raw/concor_ties.csv     # an edge list: relation, from, to
    nodes: data/raw/concor_nodes.csv   # so that the isolate is kept
    splits: 2
  office_matrices:
    kind: concor
    data:                              # a labelled adjacency matrix per relation
      advice: data/raw/concor_advice.csv
      friendship: data/raw/concor_friendship.csv
    splits: 2
    connect: degree
