"""Git sync. Every action takes the caller first, and returns a type from ``sync.results``."""

from airflow_agent_memory.sync.actions import discard, publish, pull, resolve
from airflow_agent_memory.sync.inspection import diff, merge_edit, status

__all__ = ["diff", "discard", "merge_edit", "publish", "pull", "resolve", "status"]
