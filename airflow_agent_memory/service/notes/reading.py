"""Reading the notes of a scope, as they are now or as they were at an earlier time."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN, NoteVersion
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.shapes import InScope
from airflow_agent_memory.store import database, entries, last_reads, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class NoteSummary(InScope):
    id: str
    text: str
    heading: str
    pinned: bool
    expires_at: datetime | None

    @classmethod
    def of(cls, note: NoteVersion) -> NoteSummary:
        return cls(note.scope, note.id, note.text, note.heading, note.pinned, note.expires_at)


@dataclass(frozen=True)
class NoteDetails(NoteSummary):
    expired: bool
    #: Who wrote the current text, and when.
    author: Author
    written_at: datetime
    last_loaded_at: datetime | None
    #: When a task was last given it for any reason but as filler, to the hour.
    last_used_at: datetime | None


@dataclass(frozen=True)
class NotePage:
    notes: list[NoteDetails]
    total_entries: int
    revision: int


def page(
    caller: Caller, scope: Scope, limit: int, offset: int = 0, as_of: datetime | None = None
) -> NotePage:
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        revision = revision_at(connection, state, as_of)
        found, total = entries.page(connection, state, revision, limit, offset)
        return NotePage(details(connection, scope, found), total, revision)


def get(caller: Caller, scope: Scope, note_id: str) -> NoteDetails:
    caller.require("GET", scope)
    with database.reading() as connection:
        note = by_id(connection, scopes.get(connection, scope), note_id)
        return details(connection, scope, [note])[0]


def by_id(connection: Connection, state: ScopeState, note_id: str) -> Entry:
    note = entries.by_id(connection, state, note_id) if re.fullmatch(NOTE_ID_PATTERN, note_id) else None
    if note is None:
        raise NotFound(f"There is no note with that id in {state.scope}. List its notes to see their ids.")
    return note


def details(connection: Connection, scope: Scope, notes: Sequence[Entry]) -> list[NoteDetails]:
    origins = revisions.get_many(connection, (note.origin_revision for note in notes))
    loaded = last_reads.times(connection, [note.note_id for note in notes])
    used = last_reads.uses.times(connection, [note.note_id for note in notes])
    now = clock.now()
    return [
        NoteDetails(
            id=note.note_id,
            text=note.text,
            heading=note.heading,
            scope=scope,
            pinned=note.pinned,
            expires_at=note.expires_at,
            expired=note.is_expired(now),
            author=origins[note.origin_revision].author,
            written_at=origins[note.origin_revision].created_at,
            last_loaded_at=loaded.get(note.note_id),
            last_used_at=used.get(note.note_id),
        )
        for note in notes
    ]


def revision_at(connection: Connection, state: ScopeState, as_of: datetime | None) -> int:
    """The revision that ``as_of`` refers to. None means the latest."""
    if as_of is None:
        return state.revision
    revision = revisions.latest_at(connection, state, as_of)
    if not revision and state.kept_from:
        oldest = revisions.get_many(connection, [state.kept_from])[state.kept_from].created_at
        raise InvalidInput(
            f"as_of {as_of.isoformat()} is before the history that `airflow agent-memory clean` has kept for "
            f"{state.scope}. Use {oldest.isoformat()} or later."
        )
    return revision
