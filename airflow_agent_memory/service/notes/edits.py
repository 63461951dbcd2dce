"""What adding or correcting a note would change in a locked scope, so that no text is there twice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from airflow_agent_memory.core.notes.entry import POSITION_STEP, Change, Entry
from airflow_agent_memory.service import clock
from airflow_agent_memory.store import entries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

# A retried task asks for "in 7 days" again, a little later. That is a repeat, not an extension.
_RETRY_WINDOW = timedelta(hours=1)


@dataclass(frozen=True)
class Draft:
    text: str
    pinned: bool = False
    expires_at: datetime | None = None

    def applied_to(self, note: Entry) -> Entry:
        """Saying a note again can pin it, revive it or extend its life, but never shortens that."""
        old, new = note.expires_at, self.expires_at
        renews = note.is_expired(clock.now()) or (old and new and new - old > _RETRY_WINDOW)
        return replace(note, pinned=note.pinned or self.pinned, expires_at=new if renews else old)


def add(connection: Connection, state: ScopeState, draft: Draft) -> tuple[Entry, Change]:
    position = state.last_position + POSITION_STEP
    heading = entries.last_heading(connection, state)
    note = Entry.new_note(draft.text, heading, position, draft.pinned, draft.expires_at)
    for old in entries.by_fingerprint(connection, state, note.fingerprint):
        renewed = draft.applied_to(old)
        return renewed, Change.between([old], [renewed])
    return note, Change([note])


def correct(
    connection: Connection, state: ScopeState, old: Sequence[Entry], draft: Draft
) -> tuple[Entry, Change]:
    """The note keeps its id and place. ``old`` has several entries if a saved document repeated it."""
    note = draft.applied_to(old[0].reworded(draft.text))
    if draft.expires_at:
        note = replace(note, expires_at=draft.expires_at)
    if note.fingerprint != old[0].fingerprint:
        for twin in entries.by_fingerprint(connection, state, note.fingerprint):
            renewed = draft.applied_to(twin)
            return renewed, Change.between([*old, twin], [renewed])
    return note, Change.between(old, [note])
