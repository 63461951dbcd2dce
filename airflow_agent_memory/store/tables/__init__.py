"""Every table. Importing this package completes ``metadata``."""

from airflow_agent_memory.store.tables import conversations, notes, sync, vectors, workspace
from airflow_agent_memory.store.tables.base import metadata

__all__ = ["conversations", "metadata", "notes", "sync", "vectors", "workspace"]
