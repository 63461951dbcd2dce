"""Finding the note that a caller means by its id or text, or has already saved or forgotten."""

from __future__ import annotations

import re
from collections.abc import Sequence

from airflow_agent_memory.core import prompt
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text, fingerprint
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes.edits import Draft
from airflow_agent_memory.service.notes.views import Written, written
from airflow_agent_memory.store import entries, revisions
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

# An id alone, or a line of the prompt block, which starts with one.
_ID = re.compile(rf"\s*(?:({NOTE_ID_PATTERN})\s*$|(?:[-*+] +)?\[({NOTE_ID_PATTERN})\])")


def already_known(connection: Connection, states: Sequence[ScopeState], draft: Draft) -> Written | None:
    """The note that says this already. Several lines of a prompt block, saved as one, count too."""

    def saying(text: str) -> Written | None:
        key = fingerprint(markdown.clean_note_text(text))
        for state in reversed(states):
            for note in entries.by_fingerprint(connection, state, key):
                if draft.applied_to(note) == note:
                    return written(state.scope, note, "existing")
        return None

    if whole := saying(draft.text):
        return whole
    lines = [block.text for block in markdown.split(draft.text) if block.is_note]
    if len(lines) < 2:
        return None
    known = None
    for line in reversed(lines):
        if not (known := saying(prompt.unquote(line))):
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
    """What an earlier try or another task of the caller's run forgot, so that a retry does not fail on it."""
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
    """The id that it starts with, if any, and the fingerprint of its text."""
    match = _ID.match(reference)
    text = markdown.clean_note_text(prompt.unquote(reference))
    return (match[1] or match[2]) if match else None, fingerprint(text)


def by_id(connection: Connection, state: ScopeState, note_id: str) -> Entry:
    note = entries.by_id(connection, state, note_id) if re.fullmatch(NOTE_ID_PATTERN, note_id) else None
    if note is None:
        raise NotFound(f"There is no note with that id in {state.scope}. List its notes to see their ids.")
    return note


def no_such_note(scope: Scope) -> NotFound:
    return NotFound(f"No note in {scope} has that id or exactly that text. Search for it, and use its id.")
