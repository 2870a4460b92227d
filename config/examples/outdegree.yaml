# A study of your own: `kind` names its Python file. See docs/writing-a-study.md.
studies:
  outdegree:
    kind: config/examples/outdegree.py
    replicates: 1000
    design:
      size: [10, 32, 100, 316, 1000]
      p: [0.1, 0.3, 0.5, 0.7, 0.9]
