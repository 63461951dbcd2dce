"""Works out what a call would change in a scope: finds the note that it refers to, and avoids duplicates."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Literal

from airflow_agent_memory.core import prompt
from airflow_agent_memory.core.errors import Conflict, NotFound
from airflow_agent_memory.core.notes import markdown, sections
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import QUOTES, check_text, fingerprint, text_key, with_straight_quotes
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes import placement
from airflow_agent_memory.service.notes.reading import NoteSummary
from airflow_agent_memory.store import entries, revisions
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

Outcome = Literal["created", "existing", "replaced", "forgotten", "proposed", "rejected", "held"]

# A retried task asks for "in 7 days" again, a little later. That is a repeat, not an extension.
_RETRY_WINDOW = timedelta(hours=1)

_MAX_COMPARED = 5000
_MAX_NAMED = 10
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+")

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
    #: The heading that the writer chose for a new note.
    heading: str | None = None

    def applied_to(self, note: Entry) -> Entry:
        """Saving a note again can pin it, renew it if expired, or extend its expiry, but never shorten it."""
        old, new = note.expires_at, self.expires_at
        renews = note.is_expired(clock.now()) or (old and new and new - old > _RETRY_WINDOW)
        return replace(note, pinned=note.pinned or self.pinned, expires_at=new if renews else old)


def written(scope: Scope, note: Entry, outcome: Outcome) -> Written:
    return Written(scope, note.note_id, note.text, note.heading, note.pinned, note.expires_at, outcome)


def add(
    connection: Connection, state: ScopeState, draft: Draft, pending: Sequence[Entry] = ()
) -> tuple[Entry, EntryChanges]:
    """
    A draft without a heading repeats the same text under any heading, as its writer may have seen it there.

    :param pending: New entries of the same revision, which are not stored yet.
    """
    heading = placement.full_heading(connection, state, draft.heading) if draft.heading else ""
    note = Entry.new_note(draft.text, heading, 0, draft.pinned, draft.expires_at)
    for old in repeats_of(connection, state, note) if heading else _saying(connection, state, note.text):
        renewed = draft.applied_to(old)
        return renewed, EntryChanges.between([old], [renewed])
    added = placement.placed(connection, state, note, pending)
    return added[-1], EntryChanges(added)


def correct(
    connection: Connection, state: ScopeState, old: Sequence[Entry], draft: Draft
) -> tuple[Entry, EntryChanges]:
    """The note keeps its id and place. ``old`` has several entries if a saved document repeated it."""
    note = draft.applied_to(old[0].reworded(draft.text))
    if draft.expires_at:
        note = replace(note, expires_at=draft.expires_at)
    if text_key(note.text) != text_key(old[0].text):
        for duplicate in repeats_of(connection, state, note):
            renewed = draft.applied_to(duplicate)
            return renewed, EntryChanges.between([*old, duplicate], [renewed])
    return note, EntryChanges.between(old, [note])


def repeats_of(connection: Connection, state: ScopeState, note: Entry) -> list[Entry]:
    """The other notes with the same text under the same heading."""
    same = entries.by_fingerprint(connection, state, note.fingerprint)
    return [
        one
        for one in same
        if one.note_id != note.note_id and sections.identity(one) == sections.identity(note)
    ]


def already_known(connection: Connection, states: Sequence[ScopeState], draft: Draft) -> Written | None:
    """The existing note with this text. Also matches a text made only of lines from a prompt block."""

    def with_text(text: str) -> Written | None:
        for state in reversed(states):
            for note in _saying(connection, state, markdown.clean_note_text(text)):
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
    note_id, text = read_reference(reference)
    this_run = (caller.author.dag_id, caller.author.run_id)
    for state in reversed(states):
        versions = entries.versions_of(connection, state, [note_id] if note_id else [])
        saying = entries.versions_saying(connection, state, [fingerprint(text)])
        versions += [version for version in saying if text_key(version.text) == text_key(text)]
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
    """The one note that an id or a text names. A text also names the repeats of that note within one list."""
    note_id, text = read_reference(reference)
    if note_id and (note := entries.by_id(connection, state, note_id)):
        return [note]
    found = _saying(connection, state, text) or _saying_with_other_quotes(connection, state, text)
    if len(found) > 1:
        span = entries.from_to(connection, state, found[0], found[-1], _MAX_COMPARED)
        if len(span) == _MAX_COMPARED or not sections.is_plain_list(span):
            raise _ambiguous(state.scope, found)
    return found


def read_reference(reference: str) -> tuple[str | None, str]:
    """The note id that a reference starts with, if any, and its text."""
    match = _ID.match(reference)
    return (match[1] or match[2]) if match else None, markdown.clean_note_text(prompt.unquote(reference))


def no_such_note(scope: Scope) -> NotFound:
    return NotFound(f"No note in {scope} has that id or exactly that text. Search for it, and use its id.")


def _saying(connection: Connection, state: ScopeState, text: str) -> list[Entry]:
    same = entries.by_fingerprint(connection, state, fingerprint(text))
    return [note for note in same if text_key(note.text) == text_key(text)]


def _saying_with_other_quotes(connection: Connection, state: ScopeState, text: str) -> list[Entry]:
    """Stored fingerprints tell curly quotes from straight ones, so this has to search the scope."""
    if set(QUOTES).isdisjoint(text):
        return []
    longest = sorted(filter(_ASCII_WORD.fullmatch, re.findall(r"\w+", text)), key=len)[-8:]
    wanted = text_key(with_straight_quotes(text))
    candidates = entries.containing(
        connection, state, [word[:100] for word in longest], QUOTES, _MAX_COMPARED
    )
    return [note for note in candidates if text_key(with_straight_quotes(note.text)) == wanted]


def _ambiguous(scope: Scope, notes: Sequence[Entry]) -> Conflict:
    named = [
        f"{note.note_id} (under {note.heading!r})" if note.heading else note.note_id
        for note in notes[:_MAX_NAMED]
    ]
    more = " and more" if len(notes) > _MAX_NAMED else ""
    return Conflict(
        f"{len(notes)} notes in {scope} have that text, so nothing was changed. Use the id of the one you "
        f"mean: {', '.join(named)}{more}."
    )
