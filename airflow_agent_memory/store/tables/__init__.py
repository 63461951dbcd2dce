"""Every table. Importing this package completes ``metadata``."""

from airflow_agent_memory.store.tables import (
    conversations,
    failures,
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
    "held",
    "metadata",
    "notes",
    "sources",
    "sync",
    "vectors",
    "workspace",
]
