"""A project's stored files: their formats, and which of them still stand."""
