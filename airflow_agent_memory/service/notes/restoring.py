"""Bringing back what a clear removed, from a scope and from the partitions that were cleared with it."""

from __future__ import annotations

from dataclasses import dataclass

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.store import database, entries, revision_search, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.revision_search import FoundRevision
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class Restored:
    #: The notes that came back, in the scope and its partitions.
    notes: int
    partitions: int


def undo_clear(caller: Caller, scope: Scope, revision_id: int) -> Restored:
    """Notes that were written since stay. Repeating it finishes an interrupted one, and changes no more."""
    caller.require_person("undo a clear")
    caller.require("PUT", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        clear = revisions.get(connection, state, revision_id)
        if clear is None or clear.action != "clear":
            raise InvalidInput(
                f"Revision {revision_id} is not a clear of {scope}. Pick one from its history."
            )
        partitions = _cleared_with(connection, state, clear, only_first=True)
    counts = [_restore(caller, one.scope, one.id) for one in partitions]
    # With partitions there is always a revision, so that the DAG's history shows what was done.
    own = _restore(caller, scope, clear.id, even_if_empty=any(counts))
    return Restored(own + sum(counts), sum(map(bool, counts)))


def restore_partitions(caller: Caller, scope: Scope, since: Revision) -> None:
    """The partitions' part of rolling a DAG's memory back to a revision. The caller has the right to."""
    with database.reading() as connection:
        partitions = _cleared_with(connection, scopes.get(connection, scope), since, only_first=False)
    for one in partitions:
        _restore(caller, one.scope, one.id)


def reason_for(revision_id: int) -> str:
    return f"Undid the clear in revision {revision_id}"


def _cleared_with(
    connection: Connection, state: ScopeState, start: Revision, *, only_first: bool
) -> list[FoundRevision]:
    """
    The partitions' clears that belong to a DAG's clear ``start``, or else to all its clears after ``start``.

    They are matched by time, because an import gives revisions new ids.
    """
    if state.scope.kind != "dag":
        return []
    found = revision_search.of_scope(connection, state, "clear", start.created_at)
    later = [one.created_at for one in found if one.id > start.id]
    if not (only_first or later):
        return []
    since, until = (start.created_at, min(later, default=None)) if only_first else (later[0], None)
    return [
        one
        for one in revision_search.of_partitions(connection, state.scope, "clear", since)
        if one.reason == documents.CLEARED_WITH_DAG and (until is None or one.created_at < until)
    ]


def _restore(caller: Caller, scope: Scope, clear_id: int, *, even_if_empty: bool = False) -> int:
    """Returns how many notes came back."""

    def plan(connection: Connection, state: ScopeState) -> EntryChanges:
        removed = sorted(entries.change_of(connection, state, clear_id).removed, key=lambda one: one.position)
        versions = entries.versions_of(connection, state, (one.note_id for one in removed))
        # Once restored, a note that is then forgotten must not come back.
        if not removed or any(version.added_revision > clear_id for version in versions):
            return EntryChanges()
        return documents.extension(connection, state, removed) if state.size else EntryChanges(added=removed)

    with documents.planned(scope, plan) as (connection, state, change):
        after = commits.commit(
            connection,
            caller,
            state,
            "rollback",
            change,
            reason=reason_for(clear_id),
            even_if_empty=even_if_empty,
        )
    return after.note_count - state.note_count
