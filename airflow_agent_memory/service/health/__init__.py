"""Memory's health: the findings, their cures, and the runs that were given a note."""
