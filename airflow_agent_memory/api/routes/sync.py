"""Git sync."""

from airflow_agent_memory.api.routing import new_router

router = new_router("Git sync")
