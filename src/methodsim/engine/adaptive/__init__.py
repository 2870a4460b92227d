"""Studies that choose their own replicates and levels, round by round."""
