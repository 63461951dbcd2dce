"""Git sync. Every function takes the caller first, and returns a type from ``sync.results``."""

from airflow_agent_memory.sync.actions import discard, publish, pull, resolve
from airflow_agent_memory.sync.inspection import diff, status

__all__ = ["diff", "discard", "publish", "pull", "resolve", "status"]
