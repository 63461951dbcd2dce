"""Chat: the agent of a DAG run, answering a person. Only ``answering`` imports pydantic-ai."""
