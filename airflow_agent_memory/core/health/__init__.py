"""Rules that find repeated, contradicting and suspect notes, with no model."""
