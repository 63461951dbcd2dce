"""Finding and deleting old history and run records. Finding takes no lock, and deleting goes by key."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.notes import entry, last_read, proposal, revision, task_try


@dataclass(frozen=True)
class RowSet:
    """The rows of ``key``'s table that match ``where``."""

    key: sa.Column[Any]
    where: sa.ColumnElement[bool]

    def keys(self, connection: Connection) -> Sequence[Any]:
        return connection.scalars(sa.select(self.key).where(self.where).order_by(self.key)).all()

    def delete(self, connection: Connection, keys: Sequence[Any]) -> int:
        """Delete those that still match. One that is in use is left, so that this cannot deadlock."""
        # With the condition in WHERE, a planner could walk all rows that match it for every batch.
        query = sa.select(self.key, self.where).where(self.key.in_(keys)).with_for_update(skip_locked=True)
        found = [key for key, matches in connection.execute(query) if matches]
        return connection.execute(self.key.table.delete().where(self.key.in_(found))).rowcount


def delete_or_count(
    connection: Connection, table: sa.Table, where: sa.ColumnElement[bool], dry_run: bool
) -> int:
    if dry_run:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(where)).scalar_one()
    return connection.execute(table.delete().where(where)).rowcount


def old_tries(before: datetime) -> RowSet:
    return RowSet(task_try.c.ti_id, task_try.c.created_at < before)


def old_last_reads(before: datetime) -> RowSet:
    return RowSet(last_read.c.note_id, last_read.c.read_at < before)


def old_approved_proposals(before: datetime) -> RowSet:
    """Withdrawn ones go too. Rejected ones stay: they stop a task from proposing the same thing again."""
    is_settled = proposal.c.status.in_(("approved", "withdrawn"))
    return RowSet(proposal.c.id, is_settled & (proposal.c.decided_at < before))


def old_versions(state: ScopeState, kept_from: int) -> RowSet:
    return RowSet(entry.c.version, (entry.c.scope_id == state.id) & (entry.c.removed_revision <= kept_from))


def old_revisions(state: ScopeState, kept_from: int) -> RowSet:
    return RowSet(revision.c.id, (revision.c.scope_id == state.id) & (revision.c.id + 0 < kept_from))


def origins(connection: Connection, state: ScopeState, added_after: int = 0) -> set[int]:
    """The revisions that wrote the texts of the scope's entries, or of those added after a revision."""
    where = entry.c.scope_id == state.id
    if added_after:
        where = (entry.c.scope_id + 0 == state.id) & (entry.c.added_revision > added_after)
    return set(connection.scalars(sa.select(entry.c.origin_revision).where(where)))
