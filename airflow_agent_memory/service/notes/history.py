"""A scope's revisions, and rolling back to one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.notes.entry import NEVER, Entry, EntryChanges
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import answers
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, documents, restoring
from airflow_agent_memory.service.shapes import InScope, ShownAs
from airflow_agent_memory.store import database, entries, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState

#: In a list of revisions, each shows this many changes. One revision alone shows all.
_CHANGES_IN_A_LIST = 100

_MOST_POINTS = 60


@dataclass(frozen=True)
class NoteChange:
    note_id: str
    kind: Literal["added", "edited", "removed"]
    #: The text after the change, or the last text of a removed note.
    text: str
    old_text: str | None
    pinned: bool
    expires_at: datetime | None


@dataclass(frozen=True)
class RevisionDetails(InScope):
    id: int
    created_at: datetime
    action: str
    reason: str | None
    author: Annotated[Author, ShownAs(answers.AuthorAnswer)]
    note_count: int
    size: int
    changes: list[NoteChange]
    diff: str
    #: Fetch this revision by its id to get all changes.
    has_more_changes: bool
    #: The quote that supports a lesson.
    evidence: Annotated[Evidence, ShownAs(answers.EvidenceAnswer)] | None


@dataclass(frozen=True)
class HistoryPage:
    revisions: list[RevisionDetails]
    total_entries: int


@dataclass(frozen=True)
class Point:
    at: datetime
    note_count: int


def page(caller: Caller, scope: Scope, limit: int, offset: int = 0) -> HistoryPage:
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        found = revisions.page(connection, state, limit, offset)
        return HistoryPage([describe(connection, state, one) for one in found], state.revision_count)


def get(caller: Caller, scope: Scope, revision_id: int) -> RevisionDetails:
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        return describe(connection, state, _kept(connection, state, revision_id), most=None)


def rollback(caller: Caller, scope: Scope, revision_id: int, if_match: str | None = None) -> int:
    """
    Restore the scope's content at that revision. This adds a new revision, and returns its id.

    Partitions that were cleared with a DAG's memory since then get their notes back too.
    """
    caller.require_person("roll memory back")
    caller.require("PUT", scope)

    def plan(connection: Connection, state: ScopeState) -> EntryChanges:
        wanted = entries.at(connection, state, _kept(connection, state, revision_id).id)
        return EntryChanges.between(entries.at(connection, state, state.revision), wanted)

    with documents.planned(scope, plan, if_match) as (connection, state, change):
        reason = f"Back to revision {revision_id}"
        target = _kept(connection, state, revision_id)
        state = commits.commit(
            connection, caller, state, "rollback", change, reason=reason, even_if_empty=True
        )
    restoring.restore_partitions(caller, scope, since=target)
    return state.revision


def describe(
    connection: Connection, state: ScopeState, revision: Revision, most: int | None = _CHANGES_IN_A_LIST
) -> RevisionDetails:
    change = entries.change_of(connection, state, revision.id, None if most is None else most + 1)
    added = {entry.note_id: entry for entry in change.added}
    removed = {entry.note_id: entry for entry in change.removed}
    touched = sorted((removed | added).values(), key=lambda entry: entry.position)
    pairs = [(removed.get(entry.note_id), added.get(entry.note_id)) for entry in touched[:most]]
    return RevisionDetails(
        id=revision.id,
        scope=state.scope,
        created_at=revision.created_at,
        action=revision.action,
        reason=revision.reason,
        author=revision.author,
        note_count=revision.note_count,
        size=revision.size,
        changes=[_note_change(old, new) for old, new in pairs if any(e and e.is_note for e in (old, new))],
        diff="".join(_diff_lines("-", old, new) + _diff_lines("+", new, old) for old, new in pairs),
        has_more_changes=len(pairs) < len(touched),
        evidence=revision.evidence,
    )


def still_removed(caller: Caller, scope: Scope, revision_id: int) -> list[NoteChange]:
    """The notes that a revision removed, except those that were restored since or only moved."""
    revision = get(caller, scope, revision_id)
    removed = [one for one in revision.changes if one.kind == "removed" and revision.action != "move"]
    with database.reading() as connection:
        versions = entries.versions_of(
            connection, scopes.get(connection, scope), (one.note_id for one in removed)
        )
    back = {version.note_id for version in versions if version.removed_revision == NEVER}
    return [one for one in removed if one.note_id not in back]


def growth(caller: Caller, scope: Scope) -> list[Point]:
    """The number of notes over time: at each revision, or in a long history at evenly spaced times."""
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        found = revisions.page(connection, state, _MOST_POINTS + 1, 0)
        if len(found) > _MOST_POINTS:
            newest = found[0]
            oldest = revisions.oldest(connection, state)
            step = (newest.created_at - oldest.created_at) / _MOST_POINTS
            times = (oldest.created_at + step * place for place in range(_MOST_POINTS))
            ids = [newest.id, *(revisions.latest_at(connection, state, moment) for moment in times)]
            found = list(revisions.get_many(connection, ids).values())
    return [Point(one.created_at, one.note_count) for one in sorted(found, key=lambda one: one.id)]


def _note_change(old: Entry | None, new: Entry | None) -> NoteChange:
    note = new or old
    assert note is not None
    kind: Literal["added", "edited", "removed"] = "added" if old is None else "edited" if new else "removed"
    return NoteChange(note.note_id, kind, note.text, old.text if old else None, note.pinned, note.expires_at)


def _diff_lines(sign: str, entry: Entry | None, other: Entry | None) -> str:
    if entry is None:
        return ""
    text = entry.raw.rstrip()
    # Markdown does not show a pin or an expiry, so a change of one is spelt out.
    if entry.pinned and not (other and other.pinned):
        text += " (pinned)"
    if entry.expires_at and entry.expires_at != (other and other.expires_at):
        text += f" (expires {entry.expires_at.isoformat(timespec='seconds')})"
    return "".join(f"{sign}{line}\n" for line in text.splitlines())


def _kept(connection: Connection, state: ScopeState, revision_id: int) -> Revision:
    revision = revisions.get(connection, state, revision_id)
    if revision is None:
        cleaned = ", or `airflow agent-memory clean` has dropped it" if revision_id < state.kept_from else ""
        raise NotFound(
            f"Revision {revision_id} is not one of {state.scope}{cleaned}. Pick one from its history."
        )
    return revision
