"""Embeddings of notes."""
