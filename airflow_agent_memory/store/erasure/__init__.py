"""The queries of erase: which columns hold text, reading them page by page, and rewriting them in place."""
