"""Moving the memory of a renamed DAG to its new id."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.failures import upkeep as failures
from airflow_agent_memory.service.notes import commits, documents
from airflow_agent_memory.service.upkeep import steps
from airflow_agent_memory.service.upkeep.transactions import Transactions
from airflow_agent_memory.store import database, entries, proposals, revisions, scopes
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
    # This refuses a merge that would pass a limit, before anything has moved.
    merges = {one: steps.preview(to, partial(_plan_merge, one)) for one, to in targets.items() if to in taken}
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


def _plan_merge(old: Scope, connection: Connection, target: ScopeState) -> tuple[EntryChanges, ScopeState]:
    source = scopes.get(connection, old)
    moved, current = (entries.at(connection, state, state.revision) for state in (source, target))
    kept = current
    if not {entry.note_id for entry in moved}.isdisjoint(entry.note_id for entry in current):
        kept = list(_with_copies_updated(connection, source, current))
    return EntryChanges.between(current, documents.extended(kept, moved, target.last_position)), source


def _with_copies_updated(connection: Connection, source: ScopeState, current: list[Entry]) -> Iterator[Entry]:
    """The target's blocks, with what happened under the old id to notes that an unfinished move copied."""
    originals = {entry.note_id: entry for entry in entries.all_versions(connection, source) if entry.is_note}
    removals = revisions.get_many(connection, {entry.removed_revision for entry in originals.values()})
    for copy in current:
        original = originals.get(copy.note_id)
        if original and (removal := removals.get(original.removed_revision)):
            if removal.action == "move" or removal.id < copy.added_revision:
                yield copy
        elif original and original.added_revision > copy.added_revision:
            yield replace(
                copy.reworded(original.text), pinned=original.pinned, expires_at=original.expires_at
            )
        else:
            yield copy


def _move_scope(caller: Caller, old: Scope, new: Scope, merge: _Merge | None) -> int:
    reason, is_copied = f"From {old.dag_id} to {new.dag_id}", False
    if merge and len(merge.change.added) > steps.BLOCKS_AT_ONCE:
        steps.commit(
            caller, new, "move", partial(_plan_merge, old), Transactions(), reason=reason, plan=merge
        )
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
                addition = _plan_merge(old, connection, target)[0]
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
