"""The state of Git sync."""
