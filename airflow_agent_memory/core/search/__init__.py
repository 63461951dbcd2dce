"""Ranking notes and passages, and choosing those that go into a prompt."""
