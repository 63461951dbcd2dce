"""Detecting credentials in text. ``check`` is the entry point."""
