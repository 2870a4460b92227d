"""Whether no factor, or one, is enough to explain the items."""
