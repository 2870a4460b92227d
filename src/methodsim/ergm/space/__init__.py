"""The sample space: the statistics of every graph that a network could have been."""
