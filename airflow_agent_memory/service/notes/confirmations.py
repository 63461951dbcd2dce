"""Records that a person added a note which a task had written already, so that undoing that run keeps it."""

from __future__ import annotations

from datetime import datetime

from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.service import bulkhead
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes import commits
from airflow_agent_memory.service.notes.planning import Written
from airflow_agent_memory.store import database, entries, revision_search, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

# Undo finds the note by this start of the revision's reason, so a change here needs a migration.
_NOTE = "Note "


def confirmed(caller: Caller, known: Written) -> Written:
    """Call it for a note that was saved again with no change. Only the first confirmation is a revision."""
    if isinstance(caller, Task) or not caller.may("POST", known.scope):
        return known
    with database.reading() as connection:
        if not _is_unconfirmed(connection, scopes.get(connection, known.scope), known.id):
            return known
    bulkhead.take_turn_at([known.scope])
    with database.writing() as connection:
        state = scopes.lock(connection, known.scope)
        if _is_unconfirmed(connection, state, known.id):
            reason = _NOTE + known.id
            commits.commit(
                connection, caller, state, "confirm", EntryChanges(), reason=reason, even_if_empty=True
            )
    return known


def latest(connection: Connection, state: ScopeState, since: datetime) -> dict[str, int]:
    """By note id, the last revision that confirmed it."""
    found = revision_search.of_scope(connection, state, "confirm", since)
    return {(one.reason or "").removeprefix(_NOTE): one.id for one in found}


def _is_unconfirmed(connection: Connection, state: ScopeState, note_id: str) -> bool:
    """Whether its text is a run's alone."""
    note = entries.by_id(connection, state, note_id)
    if note is None:
        return False
    origin = revisions.get_many(connection, [note.origin_revision])[note.origin_revision]
    return origin.author.run_id is not None and note_id not in latest(connection, state, origin.created_at)
