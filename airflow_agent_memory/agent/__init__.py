"""The pydantic-ai capability and its tools."""
