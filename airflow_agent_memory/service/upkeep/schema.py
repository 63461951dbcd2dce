"""Migrating our tables from the API server, for hosts that give no chance to run ``airflow db migrate``."""

from __future__ import annotations

from airflow_agent_memory import settings
from airflow_agent_memory.store import manager


def migrate_if_asked() -> None:
    if settings.auto_migrate():
        manager.migrate()
