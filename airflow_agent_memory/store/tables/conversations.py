"""Agents' conversations."""
