"""The ``learn`` option: one more model request after a run, whose lessons are saved as notes."""
