"""Reading, writing and reviewing notes, and their history."""
