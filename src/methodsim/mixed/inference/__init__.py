"""Tests, marginal means, and the choice among models."""
