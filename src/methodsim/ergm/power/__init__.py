"""The study `ergm_power`: how many teams it takes to detect a term."""
