"""Makes ``airflow db migrate`` and ``airflow db reset`` cover our tables."""

from __future__ import annotations

from contextlib import AbstractContextManager
from pathlib import Path

from airflow import settings
from airflow.utils.db import DBLocks, create_global_lock
from airflow.utils.db_manager import BaseDBManager
from sqlalchemy import text
from sqlalchemy.orm import Session

from airflow_agent_memory.store import tables

_MIGRATIONS = Path(__file__).parent / "migrations"
_LOCK_SECONDS = 60
_ADDS_SHARED_MEMORY = "0009"


class AgentMemoryDBManager(BaseDBManager):
    metadata = tables.metadata
    version_table_name = "alembic_version_agent_memory"
    migration_dir = _MIGRATIONS.as_posix()
    alembic_file = (_MIGRATIONS / "alembic.ini").as_posix()
    supports_table_dropping = True
    revision_heads_map = {"0.1.0": "0001", "0.2.0": "0012"}  # noqa: RUF012 - the base class has it so

    def downgrade(
        self, to_revision: str, from_revision: str | None = None, show_sql_only: bool = False
    ) -> None:
        """For ``airflow db-manager downgrade``. The base class has none."""
        from alembic import command

        if show_sql_only:
            start = from_revision or self.get_current_revision() or "head"
            command.downgrade(self.get_alembic_config(), f"{start}:{to_revision}", sql=True)
            return
        with _migration_lock(self.session):
            self._refuse_to_lose_shared_memories(to_revision)
            command.downgrade(self.get_alembic_config(), to_revision)

    def _refuse_to_lose_shared_memories(self, to_revision: str) -> None:
        """Checked before the first step, since the steps commit one by one and drop data."""
        steps = self.get_script_object().iterate_revisions(self.get_current_revision(), to_revision)
        if all(step.revision != _ADDS_SHARED_MEMORY for step in steps):
            return
        with settings.get_engine().connect() as connection:
            names = connection.scalars(text("SELECT name FROM agent_memory_shared ORDER BY name")).all()
        if names:
            raise RuntimeError(
                f"Older releases cannot read shared memories ({', '.join(names[:10])}). Nothing was changed. "
                "Export them, delete each with `airflow agent-memory shared delete`, and downgrade again."
            )


def migrate() -> None:
    """Create or upgrade our tables, and none of Airflow's. Replicas that start together take turns."""
    with Session(settings.get_engine()) as session:
        manager = AgentMemoryDBManager(session)
        if manager.check_migration():
            return
        session.rollback()  # A transaction left open could block the migration that holds the lock.
        with _migration_lock(session):
            manager.upgradedb()


def _migration_lock(session: Session) -> AbstractContextManager[None]:
    # Airflow passes the timeout on as it is, and Postgres reads it as milliseconds.
    scale = 1000 if session.get_bind().dialect.name == "postgresql" else 1
    return create_global_lock(session, DBLocks.MIGRATIONS, lock_timeout=_LOCK_SECONDS * scale)
