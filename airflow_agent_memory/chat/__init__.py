"""Chat between a person and a named agent. Only ``answering`` imports pydantic-ai."""
