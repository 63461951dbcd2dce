"""Every change to a scope is committed here, with its limits, revision, audit event and metrics."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.service import audit, clock, metrics, quotas
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import airflow_tables, entries, revisions, scopes, shared
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState


class RemoveAll:
    """The change that empties a scope. It needs no reading, and so cannot be outdated by a later write."""


def commit(
    connection: Connection,
    caller: Caller,
    state: ScopeState,
    action: str,
    change: EntryChanges | RemoveAll,
    *,
    reason: str | None = None,
    author: Author | None = None,
    request_key: str | None = None,
    evidence: Evidence | None = None,
    even_if_empty: bool = False,
) -> ScopeState:
    """Apply a change to a locked scope, and return the scope's new state."""
    if not (state.size if isinstance(change, RemoveAll) else change) and not even_if_empty:
        return state
    now = clock.now()
    after = replace(
        with_totals_after(state, change),
        revision_count=state.revision_count + 1,
        # A replica whose clock is behind must not put a later revision at an earlier time.
        updated_at=max(now, state.updated_at + timedelta(microseconds=1)) if state.updated_at else now,
    )
    quotas.refuse_growth_past_limits(state, after)
    quotas.count_write(connection, caller)

    assert after.updated_at is not None
    record = Revision(
        0, after.updated_at, action, reason, author or caller.author, after.note_count, after.size, evidence
    )
    after = replace(after, revision=revisions.add(connection, state, record, request_key))
    if isinstance(change, RemoveAll):
        entries.remove_all(connection, state, after.revision)
    else:
        entries.apply(connection, state, after.revision, change)
    after = replace(after, team=team_of(connection, state))
    changed = ("revision", "revision_count", "note_count", "size", "last_position", "updated_at", "team")
    scopes.update(connection, state, **{name: getattr(after, name) for name in changed})
    audit.record(connection, caller, action, state.scope, revision=after.revision)
    metrics.count("writes", action=action)
    return after


def with_totals_after(state: ScopeState, change: EntryChanges | RemoveAll) -> ScopeState:
    if isinstance(change, RemoveAll):
        return replace(state, note_count=0, size=0)
    notes = sum(one.is_note for one in change.added) - sum(one.is_note for one in change.removed)
    size = sum(one.size for one in change.added) - sum(one.size for one in change.removed)
    end = max([state.last_position, *(entry.position for entry in change.added)])
    return replace(state, note_count=state.note_count + notes, size=state.size + size, last_position=end)


def team_of(connection: Connection, state: ScopeState) -> str | None:
    """The team to store with a scope, so that its permissions still apply after the DAG is deleted."""
    if state.scope.shared is not None:
        # It may have been deleted since the caller's permission was checked.
        if (access := shared.get(connection, state.scope.shared)) is None:
            raise shared.missing(state.scope.shared)
        return access.team
    dag_id = state.scope.dag_id
    return airflow_tables.dag_teams(connection, [dag_id]).get(dag_id, state.team) if dag_id else None
