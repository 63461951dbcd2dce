"""Erasing a text or a key from all that we keep. ``erasing`` is the entry point."""
