"""Recording, reading, searching and cleaning up conversations."""
