"""EGA itself: the network of partial correlations, its dimensions, and their stability."""
