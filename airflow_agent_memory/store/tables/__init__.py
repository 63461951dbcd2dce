"""Every table. Importing this package completes ``metadata``."""

from airflow_agent_memory.store.tables import (
    conversations,
    failures,
    health,
    held,
    notes,
    sources,
    sync,
    vectors,
    workspace,
)
from airflow_agent_memory.store.tables.base import metadata

__all__ = [
    "conversations",
    "failures",
    "health",
    "held",
    "metadata",
    "notes",
    "sources",
    "sync",
    "vectors",
    "workspace",
]
