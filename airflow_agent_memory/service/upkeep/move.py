"""Moving the memory of a renamed DAG to its new id."""

from __future__ import annotations

from dataclasses import replace

from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, quotas, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.failures import upkeep as failures
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.service.upkeep import steps
from airflow_agent_memory.service.upkeep.transactions import Transactions
from airflow_agent_memory.store import database, entries, proposals, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

#: What the new id's scope gains, with the state of the old id's scope that this was planned from.
_Merge = steps.Plan[ScopeState]


def move(caller: Caller, old_dag_id: str, new_dag_id: str) -> int:
    """
    Move all of a DAG's memory, with its proposals, conversations and failures. Returns how many notes moved.

    Each partition moves whole, in a transaction of its own, except that a large merge is first copied in
    steps. Repeating a killed move finishes it.
    """
    caller.require_person("move a DAG's memory")
    for dag_id in (old_dag_id, new_dag_id):
        caller.require("PUT", Scope(dag_id))
    if old_dag_id == new_dag_id:
        raise InvalidInput("The two DAG ids are the same. Give the old id, then the new one.")
    with database.reading() as connection:
        sources = [state.scope for state in scopes.all_states(connection, old_dag_id)]
        taken = {state.scope for state in scopes.all_states(connection, new_dag_id) if state.revision}
        targets = {scope: replace(scope, dag_id=new_dag_id) for scope in sources}
        merges = {one: _plan_merge(connection, one, to) for one, to in targets.items() if to in taken}
    kinds = failures.move(caller, old_dag_id, new_dag_id)
    admissions = agents.may(caller, "PUT") and agents.rename_dag(caller, old_dag_id, new_dag_id)
    admissions |= shared.rename_dag(caller, old_dag_id, new_dag_id)
    sessions = conversations.move(caller, old_dag_id, new_dag_id)
    if not (sources or admissions or sessions or kinds):
        raise NotFound(
            f"DAG {old_dag_id!r} has no memory. `airflow agent-memory list` shows those that have."
        )
    # The notes go last, so that the old id is listed as orphaned until the move is complete.
    return sum(_move_scope(caller, one, targets[one], merges.get(one)) for one in reversed(sources))


def _plan_merge(connection: Connection, old: Scope, new: Scope) -> _Merge:
    """Refuses a merge that would pass a limit, so that nothing has moved by then."""
    source, target = scopes.get_chain(connection, [old, new])
    addition = documents.extension(connection, target, entries.at(connection, source, source.revision))
    quotas.refuse_growth_past_limits(target, commits.with_totals_after(target, addition))
    return steps.Plan(target, addition, source)


def _copy(caller: Caller, source: ScopeState, new: Scope, reason: str) -> None:
    def plan(connection: Connection, target: ScopeState) -> tuple[EntryChanges, None]:
        return documents.extension(connection, target, entries.at(connection, source, source.revision)), None

    steps.commit(caller, new, "move", plan, Transactions(), reason=reason)


def _move_scope(caller: Caller, old: Scope, new: Scope, merge: _Merge | None) -> int:
    reason = f"From {old.dag_id} to {new.dag_id}"
    is_copied = False
    if merge and len(merge.change.added) > steps.BLOCKS_AT_ONCE:
        _copy(caller, merge.result, new, reason)
        is_copied = True
    with database.writing() as connection:
        states = {
            scope: scopes.lock(connection, scope) for scope in sorted([old, new], key=scopes.lock_order)
        }
        source, target = states[old], states[new]
        if target.revision:  # Histories cannot be merged, so the old one stays under the old id.
            addition = None
            if merge and merge.result == source:
                addition = EntryChanges() if is_copied else merge.change_for(connection, target)
            if addition is None:
                addition = _plan_merge(connection, old, new).change
            commits.commit(connection, caller, target, "move", addition, reason=reason)
            commits.commit(connection, caller, source, "move", commits.RemoveAll(), reason=reason)
            _move_proposals(connection, source, target)
        else:  # It has at most had proposals, so there is no history to keep.
            _move_proposals(connection, target, source)
            scopes.delete_unwritten(connection, target)
            scopes.rename(connection, source, new)
            renamed = replace(source, scope=new)
            commits.commit(
                connection, caller, renamed, "move", EntryChanges(), reason=reason, even_if_empty=True
            )
    return source.note_count


def _move_proposals(connection: Connection, source: ScopeState, target: ScopeState) -> None:
    for proposal in proposals.of_scope(connection, source):
        if duplicate := proposals.by_digest(connection, target, proposal.digest):
            if proposal.status != "rejected":  # Keep a rejection: it blocks the same proposal later.
                proposals.delete(connection, proposal)
                continue
            proposals.delete(connection, duplicate)
        proposals.update(connection, proposal, scope_id=target.id)
