"""Chat between a person and a named agent. Only ``answering`` and ``diagnosis`` import pydantic-ai."""
