"""Deleting old history and run records."""

from __future__ import annotations

from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.store import scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.notes import entry, proposal, read, read_note, revision, task_try


def delete_or_count(
    connection: Connection, table: sa.Table, where: sa.ColumnElement[bool], dry_run: bool
) -> int:
    if dry_run:
        return connection.execute(sa.select(sa.func.count()).select_from(table).where(where)).scalar_one()
    return connection.execute(table.delete().where(where)).rowcount


def _is_recent_try(before: datetime) -> sa.ColumnElement[bool]:
    return task_try.c.created_at >= before


def drop_tries(connection: Connection, before: datetime, dry_run: bool) -> int:
    return delete_or_count(connection, task_try, ~_is_recent_try(before), dry_run)


def drop_approved_proposals(connection: Connection, before: datetime, dry_run: bool) -> int:
    """Rejected ones stay: they stop a task from proposing the same thing again."""
    where = (proposal.c.status == "approved") & (proposal.c.decided_at < before)
    return delete_or_count(connection, proposal, where, dry_run)


def drop_history(
    connection: Connection, state: ScopeState, kept_from: int, before: datetime, dry_run: bool
) -> tuple[int, int]:
    """Make ``kept_from`` the oldest revision. Returns how many revisions and old versions are dropped."""
    older = (revision.c.scope_id == state.id) & revision.c.id.between(state.kept_from, kept_from - 1)
    revisions = connection.execute(sa.select(sa.func.count()).where(older)).scalar_one()
    in_a_kept_run_record = (
        sa.select(read_note.c.version)
        .select_from(read_note.join(read).join(task_try))
        .where(
            read_note.c.note_id == entry.c.note_id,
            read_note.c.version == entry.c.version,
            _is_recent_try(before),
        )
        .exists()
    )
    gone = (entry.c.scope_id == state.id) & (entry.c.removed_revision <= kept_from) & ~in_a_kept_run_record
    versions = delete_or_count(connection, entry, gone, dry_run)
    if revisions and not dry_run:
        origins = sa.select(entry.c.origin_revision).where(entry.c.scope_id == state.id)
        unneeded = (
            (revision.c.scope_id == state.id) & (revision.c.id < kept_from) & revision.c.id.not_in(origins)
        )
        connection.execute(revision.delete().where(unneeded))
        scopes.update(connection, state, kept_from=kept_from)
        scopes.invalidate_indexes(connection, state)
    return revisions, versions
