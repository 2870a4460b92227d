"""From the batches' scores to a study's tables."""
