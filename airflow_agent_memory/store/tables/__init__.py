"""Every table. Importing this package completes ``metadata``."""

from airflow_agent_memory.store.tables import conversations, held, notes, sources, sync, vectors, workspace
from airflow_agent_memory.store.tables.base import metadata

__all__ = ["conversations", "held", "metadata", "notes", "sources", "sync", "vectors", "workspace"]
