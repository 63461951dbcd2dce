"""Makes ``airflow db migrate`` and ``airflow db reset`` cover our tables."""

from __future__ import annotations

from pathlib import Path

from airflow.utils.db_manager import BaseDBManager

from airflow_agent_memory.store import tables

_MIGRATIONS = Path(__file__).parent / "migrations"


class AgentMemoryDBManager(BaseDBManager):
    metadata = tables.metadata
    version_table_name = "alembic_version_agent_memory"
    migration_dir = _MIGRATIONS.as_posix()
    alembic_file = (_MIGRATIONS / "alembic.ini").as_posix()
    supports_table_dropping = True
    revision_heads_map = {"0.1.0": "0001", "0.2.0": "0002"}  # noqa: RUF012 - the base class has it so
