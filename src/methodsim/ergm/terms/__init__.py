"""A model's terms: their definitions, the formula, and the networks that they are bound to."""
