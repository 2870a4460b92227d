"""What stored results rest on, and the keys that say so."""
