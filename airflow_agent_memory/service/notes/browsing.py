"""What a person looks at in a scope, beyond the lists that the API has."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.core.notes.note import has_expired
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import history, views, writing
from airflow_agent_memory.service.notes.history import NoteChange
from airflow_agent_memory.service.notes.views import NoteDetails, NoteSummary
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.store import airflow_tables, database, entries, revisions, scopes

_MOST_POINTS = 60


@dataclass(frozen=True)
class Partition:
    key: str
    note_count: int
    size: int
    updated_at: datetime | None


@dataclass(frozen=True)
class Point:
    at: datetime
    note_count: int


def partitions(caller: Caller, dag_id: str) -> list[Partition]:
    """Also those that are empty now, since they still have a history."""
    caller.require("GET", Scope(dag_id))
    with database.reading() as connection:
        states = scopes.all_states(connection, dag_id)
    return [
        Partition(state.scope.key, state.note_count, state.size, state.updated_at)
        for state in states
        if state.scope.key is not None and state.revision
    ]


def active_dags(caller: Caller) -> list[str]:
    """The DAGs that a file still defines and that the caller may read."""
    with database.reading() as connection:
        dag_ids = airflow_tables.active_dags(connection)
    return sorted(caller.readable_dags(dag_ids))


def is_orphaned(caller: Caller, dag_id: str) -> bool:
    caller.require("GET", Scope(dag_id))
    with database.reading() as connection:
        return dag_id not in airflow_tables.active_dags(connection)


def search(caller: Caller, scope: Scope, query: str, limit: int) -> list[NoteDetails]:
    """The scope's notes that match, best first, with their origins."""
    found = retrieval.search(caller, scope, query, limit)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        present = (entries.by_id(connection, state, note.id) for note in found)
        return views.details(connection, scope, [entry for entry in present if entry])


def still_removed(caller: Caller, scope: Scope, revision_id: int) -> list[NoteChange]:
    """The notes that a revision removed, without those that are in use again, here or after a move."""
    revision = history.get(caller, scope, revision_id)
    removed = [one for one in revision.changes if one.kind == "removed" and revision.action != "move"]
    with database.reading() as connection:
        versions = entries.versions_of(
            connection, scopes.get(connection, scope), (one.note_id for one in removed)
        )
    back = {version.note_id for version in versions if version.removed_revision == NEVER}
    return [one for one in removed if one.note_id not in back]


def left_out(
    caller: Caller, scope: Scope, query: str, loaded: retrieval.Loaded, limit: int, as_of: datetime | None
) -> list[NoteSummary]:
    """Some of the notes that did not fit a prompt block: first those that match its query best."""
    if not loaded.left_out:
        return []
    given, then = {note.id for note in loaded.notes}, as_of or clock.now()
    enough = len(given) + limit
    candidates = retrieval.search(caller, scope, query, enough, as_of=as_of, inherit=True) if query else []
    for one in reversed(caller.readable_chain(scope)):
        listed = writing.page(caller, one, enough, as_of=as_of).notes
        candidates += [note for note in listed if not has_expired(note.expires_at, then)]
    return list({note.id: note for note in candidates if note.id not in given}.values())[:limit]


def growth(caller: Caller, scope: Scope) -> list[Point]:
    """The number of notes over time: at each revision, or in a long history at evenly spaced times."""
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        found = revisions.page(connection, state, _MOST_POINTS + 1, 0)
        if len(found) > _MOST_POINTS:
            newest = found[0]
            (oldest,) = revisions.page(connection, state, 1, revisions.count(connection, state) - 1)
            step = (newest.created_at - oldest.created_at) / _MOST_POINTS
            times = (oldest.created_at + step * place for place in range(_MOST_POINTS))
            ids = [newest.id, *(revisions.latest_at(connection, state, moment) for moment in times)]
            found = list(revisions.get_many(connection, ids).values())
    return [Point(one.created_at, one.note_count) for one in sorted(found, key=lambda one: one.id)]
