"""An agent's files: their paths, their text and their listing in a prompt."""
