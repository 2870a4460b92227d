# How many respondents does EGA need to recover this questionnaire's three dimensions?
# The pilot is simulated; ega_analysis.yaml says how.
studies:
  respondents:
    kind: ega_power
    replicates: 500
    design:
      data: data/raw/ega_questionnaire.csv
      exclude: [id]
      missing: [99]
      N: [75, 150, 300, 600]
      correlation_scale: [0.8, 1]   # also if the items turn out weaker than in the pilot
