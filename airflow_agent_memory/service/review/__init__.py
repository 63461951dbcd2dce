"""Proposals: changes that reach no prompt or search until a person approves them."""
