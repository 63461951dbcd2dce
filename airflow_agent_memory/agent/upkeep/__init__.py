"""Has a model settle health findings, as proposals."""
