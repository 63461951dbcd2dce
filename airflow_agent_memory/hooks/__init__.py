"""The HTTP client that tasks and scripts use."""
