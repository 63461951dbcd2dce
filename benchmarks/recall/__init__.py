"""How often search finds the right note."""
