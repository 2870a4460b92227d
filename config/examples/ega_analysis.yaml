# The data are simulated: 600 rows of 15 five-point items from three correlated factors (C, F, S).
# The fourth item of each is reverse-keyed, F5 loads on two factors, and 99 marks a skipped item.
analyses:
  questionnaire:
    kind: ega
    data: data/raw/ega_questionnaire.csv
    exclude: [id]
    missing: [99]
    bootstrap: 500
    holdout: 0.3     # EGA sees 70% of the rows, and the CFA tests its structure on the rest
