"""What the database knows about found notes and the index does not: their days, and how they were added."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from datetime import date
from weakref import WeakKeyDictionary

from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.service import clock
from airflow_agent_memory.store import database, entries, revisions

_MOST_CACHED_DAYS = 5000
# Kept with the index, because a restored database uses revision ids again.
_days: WeakKeyDictionary[NoteIndex, dict[int, date]] = WeakKeyDictionary()


def days_of(notes: Iterable[NoteVersion], index: NoteIndex | None = None) -> dict[int, date]:
    """The day of each revision that wrote one of the notes. With a locked ``index``, days are cached."""
    known = {} if index is None else _days.setdefault(index, {})
    if len(known) > _MOST_CACHED_DAYS:
        known.clear()
    wanted = {note.origin_revision for note in notes}
    if missing := [revision for revision in wanted if revision not in known]:
        with database.reading() as connection:
            times = revisions.times(connection, missing)
        known.update((revision, clock.day_of(time)) for revision, time in times.items())
    return {revision: known[revision] for revision in wanted if revision in known}


def added_alone(note_ids: Sequence[str]) -> set[str]:
    with database.reading() as connection:
        return entries.added_alone(connection, note_ids)
