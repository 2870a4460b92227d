"""Simulating, fitting and scoring one batch."""
