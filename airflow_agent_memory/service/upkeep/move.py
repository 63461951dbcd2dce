"""Give a renamed DAG its memory."""

from __future__ import annotations

from dataclasses import replace

from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.notes.entry import Change
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.store import database, entries, proposals, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


def move(caller: Caller, old_dag_id: str, new_dag_id: str) -> int:
    """Move all of a DAG's memory, with its proposals and conversations. Returns how many notes moved."""
    caller.require_person("move a DAG's memory")
    for dag_id in (old_dag_id, new_dag_id):
        caller.require("PUT", Scope(dag_id))
    if old_dag_id == new_dag_id:
        raise InvalidInput("The two DAG ids are the same. Give the old id, then the new one.")
    reason = f"From {old_dag_id} to {new_dag_id}"
    may_admit = agents.may(caller, "PUT")
    with database.writing() as connection:
        sources = [state.scope for state in scopes.all_states(connection, old_dag_id)]
        taken = {state.scope.key for state in scopes.all_states(connection, new_dag_id)}
        targets = [Scope(new_dag_id, scope.key) for scope in sources if scope.key in taken]
        states = {
            scope: scopes.lock(connection, scope)
            for scope in sorted(sources + targets, key=scopes.lock_order)
        }
        for scope in sources:
            target = Scope(new_dag_id, scope.key)
            if target in states and states[target].revision:
                _merge(connection, caller, states[scope], states[target], reason)
            else:
                if target in states:  # It has only had proposals, so there is no history to keep.
                    _move_proposals(connection, states[target], states[scope])
                    scopes.delete_unwritten(connection, states[target])
                scopes.rename(connection, states[scope], target)
                renamed = replace(states[scope], scope=target)
                commits.commit(
                    connection, caller, renamed, "move", Change(), reason=reason, even_if_empty=True
                )
        # All at once: locking some now and others later would break the order that undo and sync keep.
        locked = agents.lock_all(connection)
        admissions = may_admit and sum(
            agents.rename_dag(connection, caller, agent, old_dag_id, new_dag_id) for agent in locked
        )
        sessions = conversations.move(connection, caller, locked, old_dag_id, new_dag_id)
        if not (sources or admissions or sessions):
            raise NotFound(
                f"DAG {old_dag_id!r} has no memory. `airflow agent-memory list` shows those that have."
            )
    return sum(states[scope].note_count for scope in sources)


def _merge(
    connection: Connection, caller: Caller, source: ScopeState, target: ScopeState, reason: str
) -> None:
    """Two histories cannot become one, so the notes move and the old history stays under the old id."""
    moved = entries.at(connection, source, source.revision)
    commits.commit(
        connection, caller, target, "move", documents.extension(connection, target, moved), reason=reason
    )
    commits.commit(connection, caller, source, "move", Change(removed=moved), reason=reason)
    _move_proposals(connection, source, target)


def _move_proposals(connection: Connection, source: ScopeState, target: ScopeState) -> None:
    for proposal in proposals.of_scope(connection, source):
        if twin := proposals.by_digest(connection, target, proposal.digest):
            if proposal.status != "rejected":  # A rejection is what keeps it from being raised again.
                proposals.delete(connection, proposal)
                continue
            proposals.delete(connection, twin)
        proposals.update(connection, proposal, scope_id=target.id)
