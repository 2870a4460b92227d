"""The figures of blockmodels, and of the study."""
