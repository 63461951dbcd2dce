"""Notes as callers are shown them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.note import Note
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.store import revisions, tries
from airflow_agent_memory.store.database import Connection

Outcome = Literal["created", "existing", "replaced", "forgotten", "proposed", "rejected", "held"]


@dataclass(frozen=True)
class NoteSummary:
    id: str
    text: str
    heading: str
    dag_id: str | None
    key: str | None
    pinned: bool
    expires_at: datetime | None

    @classmethod
    def of(cls, note: Note) -> NoteSummary:
        scope = note.scope
        return cls(note.id, note.text, note.heading, scope.dag_id, scope.key, note.pinned, note.expires_at)


@dataclass(frozen=True)
class NoteDetails(NoteSummary):
    expired: bool
    #: Who wrote the present text, and when.
    author: Author
    written_at: datetime
    last_loaded_at: datetime | None


@dataclass(frozen=True)
class Written(NoteSummary):
    """What became of a change. If it was proposed or rejected, ``id`` is the proposal's."""

    outcome: Outcome
    #: An older note that the new one nearly repeats or contradicts.
    similar: NoteSummary | None = None


def written(scope: Scope, note: Entry, outcome: Outcome) -> Written:
    return Written(
        note.note_id, note.text, note.heading, scope.dag_id, scope.key, note.pinned, note.expires_at, outcome
    )


def details(connection: Connection, scope: Scope, notes: Sequence[Entry]) -> list[NoteDetails]:
    origins = revisions.get_many(connection, (note.origin_revision for note in notes))
    loaded = tries.last_read_times(connection, [note.note_id for note in notes])
    now = clock.now()
    return [
        NoteDetails(
            id=note.note_id,
            text=note.text,
            heading=note.heading,
            dag_id=scope.dag_id,
            key=scope.key,
            pinned=note.pinned,
            expires_at=note.expires_at,
            expired=note.is_expired(now),
            author=origins[note.origin_revision].author,
            written_at=origins[note.origin_revision].created_at,
            last_loaded_at=loaded.get(note.note_id),
        )
        for note in notes
    ]
