"""The messages of a conversation: their format, and how they are cleaned and shortened."""
