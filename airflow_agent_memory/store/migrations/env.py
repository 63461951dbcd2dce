"""Alembic's entry point: migrates our tables, and no others, in Airflow's database."""

from __future__ import annotations

from typing import Any

from airflow import settings
from alembic import context

from airflow_agent_memory.store.manager import AgentMemoryDBManager


def _is_ours(name: str | None, kind: str, _parents: Any) -> bool:
    return kind != "table" or str(name).startswith("agent_memory_")


def _migrate(**target: Any) -> None:
    context.configure(
        target_metadata=AgentMemoryDBManager.metadata,
        version_table=AgentMemoryDBManager.version_table_name,
        include_name=_is_ours,
        render_as_batch=True,
        transaction_per_migration=True,
        **target,
    )
    with context.begin_transaction():
        context.run_migrations()


if context.is_offline_mode():
    _migrate(url=settings.SQL_ALCHEMY_CONN, literal_binds=True)
else:
    with settings.get_engine().connect() as connection:
        _migrate(connection=connection)
