"""Agents and their files."""
