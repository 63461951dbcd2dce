"""Maintenance: purge, move, clean, export and import."""
