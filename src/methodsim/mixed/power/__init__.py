"""The study `mixed_power`: the power of a test in the user's own mixed model."""
