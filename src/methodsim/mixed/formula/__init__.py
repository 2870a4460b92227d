"""From a formula and a frame to variables and a model matrix."""
