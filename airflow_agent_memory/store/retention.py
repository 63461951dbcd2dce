"""Deleting old history and run records."""

from __future__ import annotations

from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.store import scopes
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.notes import entry, last_read, proposal, revision, task_try


def delete_or_count(
    connection: Connection, table: sa.Table, where: sa.ColumnElement[bool], dry_run: bool
) -> int:
    if dry_run:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(where)).scalar_one()
    return connection.execute(table.delete().where(where)).rowcount


def _is_recent_try(before: datetime) -> sa.ColumnElement[bool]:
    return task_try.c.created_at >= before


def drop_tries(connection: Connection, before: datetime, dry_run: bool) -> int:
    delete_or_count(connection, last_read, last_read.c.read_at < before, dry_run)
    return delete_or_count(connection, task_try, ~_is_recent_try(before), dry_run)


def drop_approved_proposals(connection: Connection, before: datetime, dry_run: bool) -> int:
    """Rejected ones stay: they stop a task from proposing the same thing again."""
    where = (proposal.c.status == "approved") & (proposal.c.decided_at < before)
    return delete_or_count(connection, proposal, where, dry_run)


def drop_history(
    connection: Connection, state: ScopeState, kept_from: int, given: set[int], dry_run: bool
) -> tuple[int, int]:
    """Make ``kept_from`` the oldest revision. Returns how many revisions and old versions are dropped."""
    older = (revision.c.scope_id == state.id) & revision.c.id.between(state.kept_from, kept_from - 1)
    revisions = connection.execute(sa.select(sa.func.count()).where(older)).scalar_one()
    gone = (entry.c.scope_id == state.id) & (entry.c.removed_revision <= kept_from)
    old = set(connection.scalars(sa.select(entry.c.version).where(gone))) - given
    versions = sum(
        delete_or_count(connection, entry, entry.c.version.in_(some), dry_run) for some in batches(old)
    )
    if revisions and not dry_run:
        origins = sa.select(entry.c.origin_revision).where(entry.c.scope_id == state.id)
        unneeded = (
            (revision.c.scope_id == state.id) & (revision.c.id < kept_from) & revision.c.id.not_in(origins)
        )
        connection.execute(revision.delete().where(unneeded))
        scopes.update(connection, state, kept_from=kept_from)
        scopes.invalidate_indexes(connection, state)
    return revisions, versions
