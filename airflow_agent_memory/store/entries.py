"""Versions of a scope's blocks. A row is written once, and later only marked as removed."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER, Change, Entry
from airflow_agent_memory.core.notes.note import Note
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import bulk
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, ScopeState, scope_of
from airflow_agent_memory.store.tables.notes import entry as table
from airflow_agent_memory.store.tables.notes import scope as scope_table

_FIELDS = [field.name for field in fields(Entry)]
_ENTRIES = sa.select(*(table.c[name] for name in _FIELDS))
_ORDER = (table.c.position, table.c.version)
_IS_LIVE = table.c.removed_revision == NEVER
_IS_NOTE = table.c.is_note == sa.true()
NOTE_COLUMNS = tuple(
    table.c[name]
    for name in (
        "note_id",
        "version",
        "text",
        "heading",
        "position",
        "origin_revision",
        "pinned",
        "expires_at",
    )
)
_NOTES = sa.select(*NOTE_COLUMNS).where(_IS_NOTE)


def _fetch(connection: Connection, query: sa.Executable) -> list[Entry]:
    return [Entry(*row) for row in connection.execute(query)]


def _of(state: ScopeState) -> sa.ColumnElement[bool]:
    return table.c.scope_id == state.id


def _at(state: ScopeState, revision: int) -> sa.ColumnElement[bool]:
    # Naming the revision gives a true snapshot, whatever commits meanwhile. Adding 0 keeps
    # a planner from choosing the index on added_revision, which spans all scopes.
    return _of(state) & (table.c.added_revision + 0 <= revision) & (table.c.removed_revision > revision)


def _rows_at(
    connection: Connection, query: sa.Select[Any], state: ScopeState, revision: int
) -> Sequence[Sequence[Any]]:
    """In document order. The live rows are indexed in that order, so the database need not sort."""
    query = query.order_by(*_ORDER)
    if revision == state.revision:
        live = _of(state) & _IS_LIVE & (table.c.added_revision + 0 <= revision)
        rows = connection.execute(query.where(live)).all()
        removed_since = _of(state) & table.c.removed_revision.between(revision + 1, NEVER - 1)
        if not connection.scalar(sa.select(table.c.version).where(removed_since).limit(1)):
            return rows
    return connection.execute(query.where(_at(state, revision))).all()


def at(connection: Connection, state: ScopeState, revision: int) -> list[Entry]:
    return [Entry(*row) for row in _rows_at(connection, _ENTRIES, state, revision)]


def raws_at(connection: Connection, state: ScopeState, revision: int) -> list[str]:
    return [raw for (raw,) in _rows_at(connection, sa.select(table.c.raw), state, revision)]


def _notes(state: ScopeState, rows: Iterable[Sequence[Any]]) -> list[Note]:
    return [Note(note_id, version, state.scope, *rest) for note_id, version, *rest in rows]


def notes_at(connection: Connection, state: ScopeState, revision: int) -> list[Note]:
    return _notes(state, _rows_at(connection, _NOTES, state, revision))


_AFTER, _UNTIL = sa.bindparam("after", type_=sa.BigInteger), sa.bindparam("until", type_=sa.BigInteger)
_ADDED_SINCE = _NOTES.where(
    table.c.scope_id + 0 == sa.bindparam("scope"),
    table.c.added_revision > _AFTER,
    table.c.added_revision <= _UNTIL,
    table.c.removed_revision > _UNTIL,
).order_by(*_ORDER)
_REMOVED_SINCE = sa.select(table.c.version).where(
    table.c.scope_id == sa.bindparam("scope"),
    _IS_NOTE,
    table.c.removed_revision > _AFTER,
    table.c.removed_revision <= _UNTIL,
    table.c.added_revision + 0 <= _AFTER,
)


def changes_since(connection: Connection, state: ScopeState, revision: int) -> tuple[list[Note], list[int]]:
    """The notes added and the versions removed between that revision and the state's."""
    span = {"scope": state.id, "after": revision, "until": state.revision}
    return _notes(state, connection.execute(_ADDED_SINCE, span)), list(
        connection.scalars(_REMOVED_SINCE, span)
    )


def page(
    connection: Connection, state: ScopeState, revision: int, limit: int, offset: int
) -> tuple[list[Entry], int]:
    """One page of notes in document order, and how many there are."""
    if revision == state.revision:
        where, total = _of(state) & _IS_LIVE & _IS_NOTE, state.note_count
        if total // 2 < offset < total:  # Skipped rows take time, so count from the nearer end.
            end = min(offset + limit, total)
            backwards = _ENTRIES.where(where).order_by(*(column.desc() for column in _ORDER))
            return _fetch(connection, backwards.limit(end - offset).offset(total - end))[::-1], total
    else:
        where = _at(state, revision) & _IS_NOTE
        total = connection.execute(sa.select(sa.func.count()).where(where)).scalar_one()
    return _fetch(connection, _ENTRIES.where(where).order_by(*_ORDER).limit(limit).offset(offset)), total


# Adding 0 keeps a planner from walking all live rows by the index on their order.
_LIVE_NOTES = _ENTRIES.where(
    table.c.scope_id == sa.bindparam("scope"), table.c.removed_revision + 0 == NEVER, _IS_NOTE
)
_BY_ID = _LIVE_NOTES.where(table.c.note_id == sa.bindparam("value"))
_BY_FINGERPRINT = _LIVE_NOTES.where(table.c.fingerprint == sa.bindparam("value"))
_LAST_HEADING = (
    sa.select(table.c.heading)
    .where(table.c.scope_id == sa.bindparam("scope"), _IS_LIVE)
    .order_by(table.c.position.desc())
    .limit(1)
)


def by_id(connection: Connection, state: ScopeState, note_id: str) -> Entry | None:
    row = connection.execute(_BY_ID, {"scope": state.id, "value": note_id}).first()
    return Entry(*row) if row else None


def by_fingerprint(connection: Connection, state: ScopeState, fingerprint: str) -> list[Entry]:
    """A saved document may repeat a note, so there can be several."""
    rows = connection.execute(_BY_FINGERPRINT, {"scope": state.id, "value": fingerprint})
    return sorted((Entry(*row) for row in rows), key=lambda entry: entry.position)


def last_heading(connection: Connection, state: ScopeState) -> str:
    return connection.scalar(_LAST_HEADING, {"scope": state.id}) or ""


def expired(connection: Connection, state: ScopeState, before: datetime) -> list[Entry]:
    return _fetch(connection, _ENTRIES.where(_of(state), _IS_LIVE, table.c.expires_at <= before))


def all_versions(connection: Connection, state: ScopeState) -> list[Entry]:
    query = _ENTRIES.where(_of(state), table.c.added_revision + 0 <= state.revision)
    return _fetch(connection, query.order_by(table.c.version))


def versions_of(connection: Connection, state: ScopeState, note_ids: Iterable[str]) -> list[Entry]:
    return _matching(connection, state, table.c.note_id, note_ids)


def scopes_holding(connection: Connection, note_id: str) -> set[Scope]:
    """The scopes with a version of the note: several, if it was moved into a scope that had a history."""
    query = sa.select(*SCOPE_COLUMNS).join_from(table, scope_table)
    return set(map(scope_of, connection.execute(query.where(table.c.note_id == note_id).distinct())))


def versions_saying(connection: Connection, state: ScopeState, fingerprints: Iterable[str]) -> list[Entry]:
    return _matching(connection, state, table.c.fingerprint, fingerprints)


def _matching(
    connection: Connection, state: ScopeState, column: sa.Column[str], values: Iterable[str]
) -> list[Entry]:
    queries = (
        _ENTRIES.where(table.c.scope_id + 0 == state.id, column.in_(batch)) for batch in batches(values)
    )
    return [entry for query in queries for entry in _fetch(connection, query)]


def change_of(connection: Connection, state: ScopeState, revision: int, limit: int | None = None) -> Change:
    """What a revision changed, without the blocks that it only moved or reformatted."""
    other = table.alias()

    def side(own: str, opposite: str) -> list[Entry]:
        unchanged = sa.exists().where(
            other.c.note_id == table.c.note_id,
            other.c[opposite] + 0 == revision,
            other.c.origin_revision == table.c.origin_revision,
            other.c.pinned == table.c.pinned,
            other.c.expires_at.is_not_distinct_from(table.c.expires_at),
        )
        query = _ENTRIES.where(table.c[own] == revision, ~unchanged).order_by(table.c.position).limit(limit)
        return _fetch(connection, query.where(_of(state)) if own == "removed_revision" else query)

    return Change(side("added_revision", "removed_revision"), side("removed_revision", "added_revision"))


_REVISIONS = ("origin_revision", "added_revision", "removed_revision")
_CONTENT = [name for name in _FIELDS if name not in (*_REVISIONS, "version")]
_INSERTED = (*_CONTENT, "scope_id", *_REVISIONS)
_content, _revisions = attrgetter(*_CONTENT), attrgetter(*_REVISIONS)
_REMOVE = table.update().where(table.c.version.in_(sa.bindparam("versions", expanding=True)))


def apply(connection: Connection, state: ScopeState, revision: int, change: Change) -> None:
    rows = (
        (*_content(entry), state.id, entry.origin_revision or revision, revision, NEVER)
        for entry in change.added
    )
    with bulk.room_for(connection, len(change.added) + len(change.removed)):
        for batch in batches(entry.version for entry in change.removed):
            connection.execute(_REMOVE, {"versions": batch, "removed_revision": revision})
        bulk.insert(connection, table, _INSERTED, rows)


def restore(connection: Connection, state: ScopeState, entries: Sequence[Entry]) -> dict[int, int]:
    """Store exported entries in a scope that has none. Returns a map from old to new version."""
    rows = ((*_content(entry), state.id, *_revisions(entry)) for entry in entries)
    with bulk.room_for(connection, len(entries)):
        bulk.insert(connection, table, _INSERTED, rows)
    # Versions are given in the order of insertion.
    versions = connection.scalars(sa.select(table.c.version).where(_of(state)).order_by(table.c.version))
    return {entry.version: version for entry, version in zip(entries, versions, strict=True)}


def erase(connection: Connection, entries: Iterable[Entry]) -> None:
    for batch in batches(entry.version for entry in entries):
        connection.execute(table.delete().where(table.c.version.in_(batch)))
