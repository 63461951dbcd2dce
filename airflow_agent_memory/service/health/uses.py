"""Use of notes that no run record shows: in chat, over MCP, through a connection, or as a failure's fix."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes.reading import NoteSummary
from airflow_agent_memory.service.search.retrieval import LoadedNote
from airflow_agent_memory.store import database, last_reads


def record(caller: Caller, notes: Iterable[NoteSummary]) -> None:
    """Call it for a prompt or a recall, not for a person who browses. A task's run record does the same."""
    if isinstance(caller, Task):
        return
    matched = (note for note in notes if not (isinstance(note, LoadedNote) and note.reason == "filler"))
    mark(note.id for note in matched)


def mark(note_ids: Iterable[str]) -> None:
    used, now = set(note_ids), clock.now()
    # The notes are found already, so a busy database must not fail the request.
    with suppress(Unavailable):
        with database.reading() as connection:
            is_due = last_reads.uses.would_advance(connection, used, now)
        if is_due:
            with database.writing() as connection:
                last_reads.uses.advance(connection, dict.fromkeys(used, now))
