"""A scope's live notes, filtered and sorted by author, age and use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER, Entry
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.health import last_use
from airflow_agent_memory.store.tables.notes import entry, revision

NoteOrder = Literal["document", "newest", "oldest", "author", "least_used", "last_used"]


@dataclass(frozen=True, slots=True)
class NoteFilter:
    #: Part of the name of a user, DAG or task, or ``dag_id.task_id``.
    author: str | None = None
    written_before: datetime | None = None
    #: Neither used nor written since then.
    unused_since: datetime | None = None


_ENTRIES = sa.select(*(entry.c[field.name] for field in fields(Entry)))
_JOINED = entry.join(revision, revision.c.id == entry.c.origin_revision).outerjoin(
    last_use, last_use.c.note_id == entry.c.note_id
)
_TASK = revision.c.author_dag_id + "." + revision.c.author_task_id
# Databases differ in where they sort NULL.
_WAS_USED = sa.case((last_use.c.used_at.is_(None), 0), else_=1)
_ORDERS: dict[NoteOrder, tuple[sa.ColumnElement[Any], ...]] = {
    "document": (),
    "newest": (revision.c.created_at.desc(),),
    "oldest": (revision.c.created_at,),
    "author": (sa.func.lower(sa.func.coalesce(_TASK, revision.c.author_user, "")),),
    "least_used": (_WAS_USED, last_use.c.used_at, revision.c.created_at),
    "last_used": (_WAS_USED.desc(), last_use.c.used_at.desc()),
}


def _matching(state: ScopeState, wanted: NoteFilter) -> sa.Select[Any]:
    query = _ENTRIES.select_from(_JOINED).where(
        entry.c.scope_id == state.id, entry.c.removed_revision == NEVER, entry.c.is_note == sa.true()
    )
    if wanted.author:
        names = (revision.c.author_user, _TASK)
        query = query.where(sa.or_(*(name.icontains(wanted.author, autoescape=True) for name in names)))
    if wanted.written_before:
        query = query.where(revision.c.created_at < wanted.written_before)
    if since := wanted.unused_since:
        is_unused = last_use.c.used_at.is_(None) | (last_use.c.used_at < since)
        query = query.where(revision.c.created_at < since, is_unused)
    return query


def _entries(connection: Connection, query: sa.Select[Any]) -> list[Entry]:
    return [Entry(**row) for row in connection.execute(query).mappings()]


def page(
    connection: Connection, state: ScopeState, wanted: NoteFilter, order: NoteOrder, limit: int, offset: int
) -> tuple[list[Entry], int]:
    """One page of the notes that match, and how many do."""
    query = _matching(state, wanted)
    total = connection.execute(query.with_only_columns(sa.func.count())).scalar_one()
    query = query.order_by(*_ORDERS[order], entry.c.position, entry.c.version).limit(limit).offset(offset)
    return _entries(connection, query), total


def all_matching(connection: Connection, state: ScopeState, wanted: NoteFilter) -> list[Entry]:
    return _entries(connection, _matching(state, wanted))


def by_ids(connection: Connection, state: ScopeState, note_ids: Iterable[str]) -> dict[str, Entry]:
    """The live notes among those."""
    query = _ENTRIES.where(
        entry.c.scope_id + 0 == state.id, entry.c.removed_revision == NEVER, entry.c.is_note == sa.true()
    )
    return {
        row.note_id: Entry(*row)
        for batch in batches(note_ids)
        for row in connection.execute(query.where(entry.c.note_id.in_(batch)))
    }
