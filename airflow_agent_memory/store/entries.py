"""Versions of a scope's blocks. A row is written once, and later only marked as removed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import datetime
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER, Entry, EntryChanges
from airflow_agent_memory.core.notes.note import BULLET, HEADING, NoteRow, NoteVersion
from airflow_agent_memory.core.notes.readable import heading_as_note, readable
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import bulk
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, ScopeState, scope_of
from airflow_agent_memory.store.tables.notes import entry as table
from airflow_agent_memory.store.tables.notes import revision as revision_table
from airflow_agent_memory.store.tables.notes import scope as scope_table

_FIELDS = [field.name for field in fields(Entry)]
_ENTRIES = sa.select(*(table.c[name] for name in _FIELDS))
_ORDER = (table.c.position, table.c.version)
_IS_LIVE = table.c.removed_revision == NEVER
_IS_NOTE = table.c.is_note == sa.true()
_MARKER = sa.case(
    (table.c.is_note == sa.false(), HEADING),
    (table.c.raw.like("- %"), BULLET),
    (sa.func.substr(table.c.raw, 1, 4) == sa.func.substr(table.c.text, 1, 4), ""),
    else_=sa.func.substr(table.c.raw, 1, 16),
)
NOTE_COLUMNS = (
    *table.c["note_id", "version", "text", "heading", "position", "origin_revision", "pinned", "expires_at"],
    _MARKER.label("marker"),
)
_BLOCKS = sa.select(*NOTE_COLUMNS)
_POSITION_AND_VERSION, _EXPIRY = itemgetter(4, 1), itemgetter(7)
_ROWS_IN_A_PART = 100


def _fetch(connection: Connection, query: sa.Executable, values: dict[str, int] | None = None) -> list[Entry]:
    return [Entry(*row) for row in connection.execute(query, values)]


def _of(state: ScopeState) -> sa.ColumnElement[bool]:
    return table.c.scope_id == state.id


def _at(state: ScopeState, revision: int) -> sa.ColumnElement[bool]:
    # Naming the revision gives a true snapshot, whatever commits meanwhile. Adding 0 keeps
    # a planner from choosing the index on added_revision, which spans all scopes.
    return _of(state) & (table.c.added_revision + 0 <= revision) & (table.c.removed_revision > revision)


def _plain(connection: Connection, query: sa.Select[Any]) -> list[Any]:
    """In small parts, so that SQLAlchemy's row objects are gone before the garbage collector meets them."""
    return list(map(tuple, chain.from_iterable(connection.execute(query).partitions(_ROWS_IN_A_PART))))


def _rows_at(
    connection: Connection,
    query: sa.Select[Any],
    state: ScopeState,
    revision: int,
    read: Callable[[Connection, sa.Select[Any]], list[Any]] = bulk.read,
) -> list[Any]:
    """The rows at ``revision``, unordered unless ``query`` orders them."""
    if revision == state.revision:
        live = _of(state) & _IS_LIVE & (table.c.added_revision + 0 <= revision)
        rows = read(connection, query.where(live))
        removed_since = _of(state) & table.c.removed_revision.between(revision + 1, NEVER - 1)
        if not connection.scalar(sa.select(table.c.version).where(removed_since).limit(1)):
            return rows
    return read(connection, query.where(_at(state, revision)))


def at(connection: Connection, state: ScopeState, revision: int) -> list[Entry]:
    return [Entry(*row) for row in _rows_at(connection, _ENTRIES.order_by(*_ORDER), state, revision, _plain)]


def raws_at(connection: Connection, state: ScopeState, revision: int) -> list[str]:
    return [raw for (raw,) in _rows_at(connection, sa.select(table.c.raw).order_by(*_ORDER), state, revision)]


def _notes(state: ScopeState, rows: Iterable[Any]) -> list[NoteVersion]:
    return [NoteVersion.from_row(state.scope, row) for row in rows]


def note_rows_at(connection: Connection, state: ScopeState, revision: int) -> list[NoteRow]:
    """The notes as agents read them: without comments, and with the headings that have no body."""
    rows = _rows_at(connection, _BLOCKS, state, revision)
    rows.sort(key=_POSITION_AND_VERSION)  # Postgres would sort that much text on disk.
    if any(map(_EXPIRY, rows)):
        dialect = connection.dialect
        as_time = table.c.expires_at.type.dialect_impl(dialect).result_processor(dialect, None)
        assert as_time is not None
        rows = [(*row[:7], as_time(row[7]), *row[8:]) if row[7] else row for row in rows]
    return readable(state.scope, rows)


def notes_at(connection: Connection, state: ScopeState, revision: int) -> list[NoteVersion]:
    return _notes(state, note_rows_at(connection, state, revision))


_AFTER, _UNTIL = sa.bindparam("after", type_=sa.BigInteger), sa.bindparam("until", type_=sa.BigInteger)
_ADDED_SINCE = _BLOCKS.where(
    table.c.scope_id + 0 == sa.bindparam("scope"),
    table.c.added_revision > _AFTER,
    table.c.added_revision <= _UNTIL,
    table.c.removed_revision > _UNTIL,
).order_by(*_ORDER)
_REMOVED_SINCE = sa.select(table.c.version, table.c.position).where(
    table.c.scope_id == sa.bindparam("scope"),
    table.c.removed_revision > _AFTER,
    table.c.removed_revision <= _UNTIL,
    table.c.added_revision + 0 <= _AFTER,
)


def _layout_between() -> sa.Select[Any]:
    """Layout blocks from the last note before ``first`` up to ``last``, each with the next heading path."""

    def is_live(rows: sa.FromClause) -> sa.ColumnElement[bool]:
        in_scope = rows.c.scope_id == sa.bindparam("scope")
        return in_scope & (rows.c.removed_revision == NEVER) & (rows.c.added_revision + 0 <= _UNTIL)

    first, last = (sa.bindparam(name, type_=sa.BigInteger) for name in ("first", "last"))
    before, after = table.alias(), table.alias()
    start = sa.select(before.c.position).where(
        is_live(before), before.c.position < first, before.c.is_note == sa.true()
    )
    following = sa.select(after.c.heading).where(
        is_live(after),
        after.c.position > table.c.position,
        (after.c.is_note == sa.true()) | (after.c.heading != table.c.heading),
    )
    start_position = start.order_by(before.c.position.desc()).limit(1).scalar_subquery()
    return _BLOCKS.add_columns(following.order_by(after.c.position).limit(1).scalar_subquery()).where(
        is_live(table),
        table.c.is_note == sa.false(),
        table.c.position.between(sa.func.coalesce(start_position, -NEVER), last),
    )


_LAYOUT_BETWEEN = _layout_between()


def changes_since(
    connection: Connection, state: ScopeState, revision: int, *, had_heading_notes: bool
) -> tuple[list[NoteVersion], list[int]]:
    """
    The notes added and the versions removed between that revision and the state's.

    :param had_heading_notes: Whether any heading was read as a note at that revision, for lack of a body.
    """
    span = {"scope": state.id, "after": revision, "until": state.revision}
    blocks = connection.execute(_ADDED_SINCE, span).all()
    gone = connection.execute(_REMOVED_SINCE, span).all()
    new_notes = [tuple(block) for block in blocks if block.marker != HEADING]
    added = _notes(state, readable(state.scope, new_notes))
    removed = [row.version for row in gone]
    positions = [block.position for block in blocks] + [row.position for row in gone]
    # A change can give a heading its first note, take its last, or add a heading.
    if positions and (had_heading_notes or gone or len(new_notes) < len(blocks)):
        around = span | {"first": min(positions), "last": max(positions)}
        rows: Sequence[Sequence[Any]] = connection.execute(_LAYOUT_BETWEEN, around).all()
        for note_id, version, *rest, following in rows:
            if note := heading_as_note(NoteVersion(note_id, version, state.scope, *rest), following):
                added.append(note)
            else:
                removed.append(version)
    return added, removed


def added_alone(connection: Connection, note_ids: Sequence[str]) -> set[str]:
    """Those of the notes that were first saved on their own, and not as part of a document."""
    firsts = sa.select(sa.func.min(table.c.version).label("version")).where(table.c.note_id.in_(note_ids))
    first = firsts.group_by(table.c.note_id).subquery()
    query = (
        sa.select(table.c.note_id)
        .join_from(first, table, table.c.version == first.c.version)
        .join(revision_table, revision_table.c.id == table.c.origin_revision)
        .where(revision_table.c.action.in_(("remember", "approve")))
    )
    return set(connection.scalars(query))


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
_BLOCK_BY_ID = _ENTRIES.where(
    table.c.note_id == sa.bindparam("value"), _IS_LIVE, table.c.scope_id + 0 == sa.bindparam("scope")
)
_BY_ID = _BLOCK_BY_ID.where(_IS_NOTE)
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


def block_by_id(connection: Connection, state: ScopeState, note_id: str) -> Entry | None:
    """As :func:`by_id`, but it may be a heading."""
    row = connection.execute(_BLOCK_BY_ID, {"scope": state.id, "value": note_id}).first()
    return Entry(*row) if row else None


def latest_raw(connection: Connection, note_id: str) -> str | None:
    """The Markdown of a block's last version, in any scope and even if it was forgotten."""
    latest = sa.select(sa.func.max(table.c.version)).where(table.c.note_id == note_id).correlate(None)
    raw: str | None = connection.scalar(
        sa.select(table.c.raw).where(table.c.version == latest.scalar_subquery())
    )
    return raw


def by_fingerprint(connection: Connection, state: ScopeState, fingerprint: str) -> list[Entry]:
    """A saved document may repeat a note, so there can be several."""
    rows = connection.execute(_BY_FINGERPRINT, {"scope": state.id, "value": fingerprint})
    return sorted((Entry(*row) for row in rows), key=lambda entry: entry.position)


def last_heading(connection: Connection, state: ScopeState) -> str:
    return connection.scalar(_LAST_HEADING, {"scope": state.id}) or ""


_LAST_BLOCKS = _BLOCKS.where(table.c.scope_id == sa.bindparam("scope"), _IS_LIVE).order_by(
    table.c.position.desc()
)


def last_blocks(connection: Connection, state: ScopeState, limit: int) -> list[NoteVersion]:
    """The end of the document, last block first."""
    return _notes(state, connection.execute(_LAST_BLOCKS.limit(limit), {"scope": state.id}))


def is_followed_by_note(connection: Connection, state: ScopeState, entry: Entry) -> bool:
    after = sa.select(table.c.is_note).where(_of(state), _IS_LIVE, table.c.position > entry.position)
    return bool(connection.scalar(after.order_by(table.c.position).limit(1)))


def headings(connection: Connection, state: ScopeState) -> list[str]:
    """The path of each section."""
    query = sa.select(table.c.heading).where(_of(state), _IS_LIVE, ~_IS_NOTE, table.c.heading != "")
    return list(connection.scalars(query.distinct()))


def section_end(connection: Connection, state: ScopeState, heading: str) -> tuple[int | None, int | None]:
    """The positions of the last block directly under a heading, and of the block after it."""
    live = sa.select(table.c.position).where(_of(state), _IS_LIVE).limit(1)
    last = connection.scalar(live.where(table.c.heading == heading).order_by(table.c.position.desc()))
    if last is None:
        return None, None
    return last, connection.scalar(live.where(table.c.position > last).order_by(table.c.position))


def from_to(connection: Connection, state: ScopeState, first: Entry, last: Entry, limit: int) -> list[Entry]:
    """The live blocks from one to another, in document order."""
    query = _ENTRIES.where(_of(state), _IS_LIVE, table.c.position.between(first.position, last.position))
    return _fetch(connection, query.order_by(*_ORDER).limit(limit))


def containing(
    connection: Connection, state: ScopeState, words: Iterable[str], one_of: Iterable[str], limit: int
) -> list[Entry]:
    """Live notes that have all those ASCII words, in any case, and one of those characters."""
    query = _ENTRIES.where(
        _of(state),
        _IS_LIVE,
        _IS_NOTE,
        *(table.c.text.icontains(word, autoescape=True) for word in words),
        sa.or_(*(table.c.text.contains(character, autoescape=True) for character in one_of)),
    )
    return _fetch(connection, query.order_by(*_ORDER).limit(limit))


def expired(connection: Connection, state: ScopeState, before: datetime) -> list[Entry]:
    return _fetch(connection, _ENTRIES.where(_of(state), _IS_LIVE, table.c.expires_at <= before))


def still_live(connection: Connection, seen: Sequence[Entry]) -> list[Entry]:
    """Those of a few hundred entries that were not removed since they were read."""
    versions = [entry.version for entry in seen]
    return _fetch(
        connection, _ENTRIES.where(table.c.version.in_(versions), table.c.removed_revision + 0 == NEVER)
    )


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


def _changed(own: str, opposite: str) -> sa.Select[Any]:
    """The entries whose ``own`` column is a revision, unless it replaced them with the same content."""
    revision, scope_id = (sa.bindparam(name, type_=sa.BigInteger) for name in ("revision", "scope"))
    other, near = table.alias(), table.alias()
    # One step in the index finds the block's version before or after the revision, however many it has.
    ended = near.c.removed_revision
    neighbour = sa.select(near.c.version).where(
        near.c.note_id == table.c.note_id,
        near.c.scope_id + 0 == scope_id,
        ended > revision if own == "removed_revision" else ended >= revision,
    )
    unchanged = sa.exists().where(
        other.c.version == neighbour.order_by(ended).limit(1).correlate(table).scalar_subquery(),
        other.c[opposite] + 0 == revision,
        other.c.origin_revision == table.c.origin_revision,
        other.c.pinned == table.c.pinned,
        other.c.expires_at.is_not_distinct_from(table.c.expires_at),
    )
    query = _ENTRIES.where(table.c[own] == revision, ~unchanged).order_by(table.c.position)
    query = query.limit(sa.bindparam("most", type_=sa.BigInteger))
    return query.where(table.c.scope_id == scope_id) if own == "removed_revision" else query


_CHANGED = (_changed("added_revision", "removed_revision"), _changed("removed_revision", "added_revision"))


def change_of(
    connection: Connection, state: ScopeState, revision: int, limit: int | None = None
) -> EntryChanges:
    """What a revision changed, without the blocks that it only moved or reformatted."""
    values = {"scope": state.id, "revision": revision, "most": NEVER if limit is None else limit}
    added, removed = (_fetch(connection, side, values) for side in _CHANGED)
    return EntryChanges(added, removed)


_REVISIONS = ("origin_revision", "added_revision", "removed_revision")
_CONTENT = [name for name in _FIELDS if name not in (*_REVISIONS, "version")]
_INSERTED = (*_CONTENT, "scope_id", *_REVISIONS)
_content, _revisions = attrgetter(*_CONTENT), attrgetter(*_REVISIONS)
_REMOVE = table.update().where(table.c.version.in_(sa.bindparam("versions", expanding=True)))


def apply(connection: Connection, state: ScopeState, revision: int, change: EntryChanges) -> None:
    rows = (
        (*_content(entry), state.id, entry.origin_revision or revision, revision, NEVER)
        for entry in change.added
    )
    with bulk.room_for(connection, len(change.added) + len(change.removed)):
        for batch in batches(entry.version for entry in change.removed):
            connection.execute(_REMOVE, {"versions": batch, "removed_revision": revision})
        bulk.insert(connection, table, _INSERTED, rows)


def remove_all(connection: Connection, state: ScopeState, revision: int) -> None:
    with bulk.room_for(connection, state.note_count):
        connection.execute(table.update().where(_of(state), _IS_LIVE), {"removed_revision": revision})


def restore(connection: Connection, state: ScopeState, entries: Sequence[Entry]) -> None:
    """Store exported entries with their own revisions. They get new versions, in the same order."""
    rows = ((*_content(entry), state.id, *_revisions(entry)) for entry in entries)
    with bulk.room_for(connection, len(entries)):
        bulk.insert(connection, table, _INSERTED, rows)


def erase(connection: Connection, entries: Iterable[Entry]) -> None:
    for batch in batches(entry.version for entry in entries):
        connection.execute(table.delete().where(table.c.version.in_(batch)))
