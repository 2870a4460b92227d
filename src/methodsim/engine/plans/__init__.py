"""From a config to the plan of a run."""
