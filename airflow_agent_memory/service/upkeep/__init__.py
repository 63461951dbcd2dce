"""Work on whole stores: purge, move, clean, export and import."""
