"""Agents and their files."""

from airflow_agent_memory.api.routing import new_router

router = new_router("Agents")
