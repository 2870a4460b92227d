"""The machinery that every study and analysis runs on. It names no particular study."""
