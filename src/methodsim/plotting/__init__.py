"""Figures: one style, and the layouts that any study can use. matplotlib loads on demand."""
