"""The files of agents: identity, workspace and databases."""
