"""Known failures: how well errors are grouped, what an outage costs, and a crowd of mapped failures."""
