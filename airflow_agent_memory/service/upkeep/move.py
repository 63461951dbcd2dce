"""Moving the memory of a renamed DAG to its new id."""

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
        targets = {scope: replace(scope, dag_id=new_dag_id) for scope in sources}
        taken = {state.scope for state in scopes.all_states(connection, new_dag_id)} & {*targets.values()}
        states = {
            scope: scopes.lock(connection, scope)
            for scope in sorted([*sources, *taken], key=scopes.lock_order)
        }
        for scope, target in targets.items():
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
        # Lock all agents at once, in the same order as undo and sync do, to avoid a deadlock.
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
    """Histories cannot be merged, so only the notes move. The old history stays under the old id."""
    moved = entries.at(connection, source, source.revision)
    commits.commit(
        connection, caller, target, "move", documents.extension(connection, target, moved), reason=reason
    )
    commits.commit(connection, caller, source, "move", Change(removed=moved), reason=reason)
    _move_proposals(connection, source, target)


def _move_proposals(connection: Connection, source: ScopeState, target: ScopeState) -> None:
    for proposal in proposals.of_scope(connection, source):
        if duplicate := proposals.by_digest(connection, target, proposal.digest):
            if proposal.status != "rejected":  # Keep a rejection: it blocks the same proposal later.
                proposals.delete(connection, proposal)
                continue
            proposals.delete(connection, duplicate)
        proposals.update(connection, proposal, scope_id=target.id)
