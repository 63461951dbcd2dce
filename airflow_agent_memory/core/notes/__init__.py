"""Notes and the Markdown documents that hold them: parsing, comparing, merging and undoing."""
