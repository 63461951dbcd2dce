"""The database's side of Git sync: who may sync, one sync at a time, and live memory as files."""

from airflow_agent_memory.service.sync.lease import Lease, Records, reading, require_access
from airflow_agent_memory.service.sync.live import EditSummary, is_synced, screen, size_limit
from airflow_agent_memory.store.sync import UNREAD, UNTAKEN, Role, SyncState, Version

__all__ = [
    "UNREAD",
    "UNTAKEN",
    "EditSummary",
    "Lease",
    "Records",
    "Role",
    "SyncState",
    "Version",
    "is_synced",
    "reading",
    "require_access",
    "screen",
    "size_limit",
]
