"""Versions of a scope's blocks. A row is written once, and later only marked as removed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.entry import NEVER, Change, Entry
from airflow_agent_memory.core.note import Note
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import ScopeState, scope_of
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


def _fetch(connection: Connection, query: sa.Executable) -> list[Entry]:
    return [Entry(*row) for row in connection.execute(query)]


def _of(state: ScopeState) -> sa.ColumnElement[bool]:
    return table.c.scope_id == state.id


def _at(state: ScopeState, revision: int) -> sa.ColumnElement[bool]:
    # Naming the revision gives a true snapshot, whatever commits meanwhile. Adding 0 keeps
    # a planner from choosing the index on added_revision, which spans all scopes.
    return _of(state) & (table.c.added_revision + 0 <= revision) & (table.c.removed_revision > revision)


def at(connection: Connection, state: ScopeState, revision: int) -> list[Entry]:
    return _fetch(connection, _ENTRIES.where(_at(state, revision)).order_by(*_ORDER))


def raws_at(connection: Connection, state: ScopeState, revision: int) -> Sequence[str]:
    return connection.scalars(sa.select(table.c.raw).where(_at(state, revision)).order_by(*_ORDER)).all()


def _notes(connection: Connection, state: ScopeState, where: sa.ColumnElement[bool]) -> Iterator[Note]:
    for row in connection.execute(sa.select(*NOTE_COLUMNS).where(where, _IS_NOTE).order_by(*_ORDER)):
        yield Note(row[0], row[1], state.scope, *row[2:])


def notes_at(connection: Connection, state: ScopeState, revision: int) -> list[Note]:
    return list(_notes(connection, state, _at(state, revision)))


def changes_since(connection: Connection, state: ScopeState, revision: int) -> tuple[list[Note], list[int]]:
    """The notes added and the versions removed between that revision and the state's."""
    added = table.c.added_revision.between(revision + 1, state.revision) & (table.c.scope_id + 0 == state.id)
    removed = sa.select(table.c.version).where(
        _of(state),
        _IS_NOTE,
        table.c.removed_revision.between(revision + 1, state.revision),
        table.c.added_revision + 0 <= revision,
    )
    return (
        list(_notes(connection, state, added & (table.c.removed_revision > state.revision))),
        list(connection.scalars(removed)),
    )


def page(
    connection: Connection, state: ScopeState, revision: int, limit: int, offset: int
) -> tuple[list[Entry], int]:
    """One page of notes in document order, and how many there are."""
    if revision == state.revision:
        where, total = _of(state) & _IS_LIVE & _IS_NOTE, state.note_count
    else:
        where = _at(state, revision) & _IS_NOTE
        total = connection.execute(sa.select(sa.func.count()).where(where)).scalar_one()
    return _fetch(connection, _ENTRIES.where(where).order_by(*_ORDER).limit(limit).offset(offset)), total


_LIVE_NOTES = _ENTRIES.where(table.c.scope_id == sa.bindparam("scope"), _IS_LIVE, _IS_NOTE)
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
    """There are several if the note was moved into a scope that had a history of its own."""
    query = sa.select(scope_table.c.dag_id, scope_table.c.partition_key).join_from(table, scope_table)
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
    """What a revision changed, leaving out blocks that it only moved or laid out again."""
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


def apply(connection: Connection, state: ScopeState, revision: int, change: Change) -> None:
    for batch in batches(entry.version for entry in change.removed):
        connection.execute(table.update().where(table.c.version.in_(batch)), {"removed_revision": revision})
    stamp = {"added_revision": revision, "removed_revision": NEVER}
    _insert(
        connection,
        state,
        (
            _values(entry) | stamp | {"origin_revision": entry.origin_revision or revision}
            for entry in change.added
        ),
    )


def restore(connection: Connection, state: ScopeState, entries: Sequence[Entry]) -> dict[int, int]:
    """Store exported entries in a scope that has none. Returns each one's new version by its old one."""
    _insert(connection, state, map(_values, entries))
    # Versions are given in the order of insertion.
    versions = connection.scalars(sa.select(table.c.version).where(_of(state)).order_by(table.c.version))
    return {entry.version: version for entry, version in zip(entries, versions, strict=True)}


def _values(entry: Entry) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in _FIELDS if name != "version"}


def _insert(connection: Connection, state: ScopeState, rows: Iterable[dict[str, Any]]) -> None:
    for batch in batches((row | {"scope_id": state.id} for row in rows), 5000):
        connection.execute(table.insert(), batch)


def erase(connection: Connection, entries: Iterable[Entry]) -> None:
    for batch in batches(entry.version for entry in entries):
        connection.execute(table.delete().where(table.c.version.in_(batch)))
