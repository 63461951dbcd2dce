"""Conversations: whose they are, and recording, reading, searching and tidying them."""
