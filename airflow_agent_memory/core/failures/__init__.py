"""Task failures as text: what is kept of an error, which errors are one kind, and which note is its fix."""
