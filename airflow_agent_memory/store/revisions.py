"""The log of changes to each scope. Within a scope, a higher id always has a later time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection, Lookup, batches, insert_one
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, ScopeState, scope_of
from airflow_agent_memory.store.tables.base import author_values, evidence_values, read_author, read_evidence
from airflow_agent_memory.store.tables.notes import revision as table
from airflow_agent_memory.store.tables.notes import scope as scope_table


@dataclass(frozen=True, slots=True)
class Revision:
    id: int
    created_at: datetime
    action: str
    reason: str | None
    author: Author
    #: Notes and bytes in the scope after this revision.
    note_count: int
    size: int
    evidence: Evidence | None = None


_NEWEST_FIRST = (table.c.created_at.desc(), table.c.id.desc())


def _values(source: Any) -> dict[str, Any]:
    return {name: getattr(source, name) for name in ("created_at", "action", "reason", "note_count", "size")}


def _revision(row: Any) -> Revision:
    return Revision(row.id, author=read_author(row), evidence=read_evidence(row), **_values(row))


def _kept(state: ScopeState) -> sa.ColumnElement[bool]:
    return (table.c.scope_id == state.id) & (table.c.id + 0).between(state.kept_from, state.revision)


def add(connection: Connection, state: ScopeState, revision: Revision, request_key: str | None = None) -> int:
    """Store a revision under a new id, which is returned."""
    values = _values(revision) | author_values(revision.author) | evidence_values(revision.evidence)
    return insert_one(connection, table, values | {"scope_id": state.id, "request_key": request_key})


def get(connection: Connection, state: ScopeState, revision_id: int) -> Revision | None:
    row = connection.execute(sa.select(table).where(table.c.id == revision_id, _kept(state))).first()
    return _revision(row) if row else None


def get_many(connection: Connection, ids: Iterable[int]) -> dict[int, Revision]:
    queries = (sa.select(table).where(table.c.id.in_(batch)) for batch in batches(set(ids)))
    return {row.id: _revision(row) for query in queries for row in connection.execute(query)}


_times = Lookup(sa.select(table.c.id, table.c.created_at), table.c.id)


def times(connection: Connection, ids: Iterable[int]) -> dict[int, datetime]:
    return {row.id: row.created_at for batch in batches(ids) for row in _times(connection, batch)}


def page(connection: Connection, state: ScopeState, limit: int, offset: int) -> list[Revision]:
    query = sa.select(table).where(_kept(state)).order_by(*_NEWEST_FIRST).limit(limit).offset(offset)
    return [_revision(row) for row in connection.execute(query)]


def oldest(connection: Connection, state: ScopeState) -> Revision:
    """The first kept revision of a scope that was written."""
    if state.kept_from:
        return get_many(connection, [state.kept_from])[state.kept_from]
    query = sa.select(table).where(_kept(state)).order_by(table.c.created_at, table.c.id)
    return _revision(connection.execute(query.limit(1)).one())


def all_of(connection: Connection, state: ScopeState) -> list[Revision]:
    """Oldest first, including those that `clean` kept only because they wrote a note's text."""
    query = sa.select(table).where(table.c.scope_id == state.id, table.c.id + 0 <= state.revision)
    return [_revision(row) for row in connection.execute(query.order_by(table.c.id))]


def latest_at(connection: Connection, state: ScopeState, moment: datetime) -> int:
    """The latest revision at that time, or 0 if no kept one is that old."""
    query = sa.select(table.c.id).where(_kept(state), table.c.created_at <= moment)
    return connection.scalar(query.order_by(*_NEWEST_FIRST).limit(1)) or 0


def by_request(connection: Connection, state: ScopeState, request_key: str) -> int | None:
    query = sa.select(table.c.id).where(table.c.request_key == request_key, table.c.scope_id + 0 == state.id)
    revision_id: int | None = connection.scalar(query)
    return revision_id


def by_run(connection: Connection, dag_id: str, run_id: str) -> Sequence[tuple[Scope, Revision]]:
    query = (
        sa.select(table, *SCOPE_COLUMNS)
        .join(scope_table)
        .where(table.c.author_dag_id == dag_id, table.c.author_run_id == run_id)
        .order_by(table.c.id)
    )
    return [(scope_of(row), _revision(row)) for row in connection.execute(query)]
