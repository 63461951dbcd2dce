"""Works out what a call would change in a scope: finds the note that it refers to, and avoids duplicates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from airflow_agent_memory.core import prompt
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.notes.entry import POSITION_STEP, Change, Entry
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text, fingerprint
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes.reading import NoteSummary
from airflow_agent_memory.store import entries, revisions
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

Outcome = Literal["created", "existing", "replaced", "forgotten", "proposed", "rejected", "held"]

# A retried task asks for "in 7 days" again, a little later. That is a repeat, not an extension.
_RETRY_WINDOW = timedelta(hours=1)

# An id alone, or a line of the prompt block, which starts with one.
_ID = re.compile(rf"\s*(?:({NOTE_ID_PATTERN})\s*$|(?:[-*+] +)?\[({NOTE_ID_PATTERN})\])")


@dataclass(frozen=True)
class Written(NoteSummary):
    """The result of a change. If it was proposed or rejected, ``id`` is the proposal's."""

    outcome: Outcome
    #: An older note that the new one nearly repeats or contradicts.
    similar: NoteSummary | None = None


@dataclass(frozen=True)
class Draft:
    text: str
    pinned: bool = False
    expires_at: datetime | None = None

    def applied_to(self, note: Entry) -> Entry:
        """Saving a note again can pin it, renew it if expired, or extend its expiry, but never shorten it."""
        old, new = note.expires_at, self.expires_at
        renews = note.is_expired(clock.now()) or (old and new and new - old > _RETRY_WINDOW)
        return replace(note, pinned=note.pinned or self.pinned, expires_at=new if renews else old)


def written(scope: Scope, note: Entry, outcome: Outcome) -> Written:
    return Written(scope, note.note_id, note.text, note.heading, note.pinned, note.expires_at, outcome)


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
        for duplicate in entries.by_fingerprint(connection, state, note.fingerprint):
            renewed = draft.applied_to(duplicate)
            return renewed, Change.between([*old, duplicate], [renewed])
    return note, Change.between(old, [note])


def already_known(connection: Connection, states: Sequence[ScopeState], draft: Draft) -> Written | None:
    """The existing note with this text. Also matches a text made only of lines from a prompt block."""

    def with_text(text: str) -> Written | None:
        key = fingerprint(markdown.clean_note_text(text))
        for state in reversed(states):
            for note in entries.by_fingerprint(connection, state, key):
                if draft.applied_to(note) == note:
                    return written(state.scope, note, "existing")
        return None

    if whole := with_text(draft.text):
        return whole
    lines = [block.text for block in markdown.split(draft.text) if block.is_note]
    if len(lines) < 2:
        return None
    known = None
    for line in reversed(lines):
        if not (known := with_text(prompt.unquote(line))):
            break
    return known


def forgotten_by_request(
    connection: Connection, states: Sequence[ScopeState], request_key: str | None
) -> Written | None:
    for state in states:
        if request_key and (done := revisions.by_request(connection, state, request_key)):
            for gone in entries.change_of(connection, state, done).removed:
                return written(state.scope, gone, "forgotten")
    return None


def forgotten_in_this_run(
    connection: Connection, caller: Caller, states: Sequence[ScopeState], reference: str
) -> Written | None:
    """The note, if an earlier try or another task of this run forgot it. A retry must not fail on that."""
    if not isinstance(caller, Task):
        return None
    note_id, wording = read_reference(reference)
    this_run = (caller.author.dag_id, caller.author.run_id)
    for state in reversed(states):
        versions = entries.versions_of(connection, state, [note_id] if note_id else [])
        versions += entries.versions_saying(connection, state, [wording])
        removals = revisions.get_many(connection, (version.removed_revision for version in versions))
        for version in versions:
            if (
                (removal := removals.get(version.removed_revision))
                and (removal.author.dag_id, removal.author.run_id) == this_run
                and removal.author != caller.author
                and not entries.by_id(connection, state, version.note_id)
            ):
                return written(state.scope, version, "forgotten")
    return None


def locate(connection: Connection, states: Sequence[ScopeState], reference: str) -> Scope | None:
    check_text(reference, "The note to change")
    return next((state.scope for state in reversed(states) if find(connection, state, reference)), None)


def find(connection: Connection, state: ScopeState, reference: str) -> list[Entry]:
    note_id, wording = read_reference(reference)
    if note_id and (note := entries.by_id(connection, state, note_id)):
        return [note]
    return entries.by_fingerprint(connection, state, wording)


def read_reference(reference: str) -> tuple[str | None, str]:
    """The note id that a reference starts with, if any, and the fingerprint of its text."""
    match = _ID.match(reference)
    text = markdown.clean_note_text(prompt.unquote(reference))
    return (match[1] or match[2]) if match else None, fingerprint(text)


def no_such_note(scope: Scope) -> NotFound:
    return NotFound(f"No note in {scope} has that id or exactly that text. Search for it, and use its id.")
