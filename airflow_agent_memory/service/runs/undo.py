"""Undoing one run's changes, while keeping everyone else's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from airflow_agent_memory.core.notes import layout
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.notes.undo import Reversal, reversals, safe_to_revert
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, confirmations
from airflow_agent_memory.service.review import lifecycle
from airflow_agent_memory.service.runs import records
from airflow_agent_memory.service.runs.undone import reason_for
from airflow_agent_memory.service.shapes import InScope
from airflow_agent_memory.service.workspace import history as file_history
from airflow_agent_memory.store import database, entries, proposals, revisions, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.files import FileVersion
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class UndoneNote(InScope):
    id: str
    #: What the run wrote or forgot.
    text: str
    #: Set for a file. ``id`` is then the version that the run wrote, and ``text`` is the path.
    agent: str | None = None
    path: str | None = None

    @classmethod
    def of_file(cls, version: FileVersion) -> UndoneNote:
        undone = cls(GLOBAL, str(version.id), version.path, version.agent, version.path)
        vars(undone)["key"] = version.key  # The agent's, as in a proposal about a file.
        return undone


@dataclass
class Undone:
    reverted: list[UndoneNote] = field(default_factory=list)
    #: Changed again after the run, or also added by a person, and left as they are.
    overtaken: list[UndoneNote] = field(default_factory=list)
    #: The run's pending proposals, which no longer wait.
    withdrawn_proposals: int = 0
    #: Why other changes by the run could not be undone.
    skipped: list[str] = field(default_factory=list)


def undo_run(caller: Caller, dag_id: str, run_id: str) -> Undone:
    caller.require_person("undo a run")
    own = Scope(dag_id)
    caller.require("PUT", own)
    by_scope: defaultdict[Scope, set[int]] = defaultdict(set)
    with database.reading() as connection:
        records.require_run(connection, dag_id, run_id)
        for scope, revision in revisions.by_run(connection, dag_id, run_id):
            by_scope[scope].add(revision.id)
        waiting = [one for one in proposals.by_author(connection, dag_id, run_id) if one.status == "pending"]

    result = Undone()
    touched = sorted({*by_scope, *(proposal.scope for proposal in waiting)}, key=scopes.lock_order)
    # Besides its own DAG's, a run can have changed global memory, another DAG's, and memory moved since.
    allowed = [scope for scope in touched if scope.without_key() == own or caller.may("PUT", scope)]
    result.skipped += [
        f"You may not change {'the other DAG that has some of its changes' if scope.dag_id else scope}."
        for scope in touched
        if scope not in allowed
    ]
    may_change_files = agents.may(caller, "PUT")
    with database.writing() as connection:
        for scope in allowed:
            state = scopes.lock(connection, scope)
            kept = {revision for revision in by_scope[scope] if revision > state.kept_from}
            if kept != by_scope[scope]:
                result.skipped.append(
                    f"`airflow agent-memory clean` has dropped some of its history in {scope}."
                )
            change = _reverse(connection, state, kept, result)
            commits.commit(connection, caller, state, "undo", change, reason=reason_for(dag_id, run_id))
        for proposal in proposals.by_author(connection, dag_id, run_id):
            if proposal.status == "pending" and proposal.scope in allowed:
                lifecycle.withdraw(connection, caller, proposal)
                result.withdrawn_proposals += 1
        files = file_history.undo_run(connection, caller, dag_id, run_id, may_change_files)
    result.reverted += map(UndoneNote.of_file, files.reverted)
    result.overtaken += map(UndoneNote.of_file, files.overtaken)
    result.withdrawn_proposals += files.withdrawn_proposals
    result.skipped += files.skipped
    return result


def _reverse(
    connection: Connection, state: ScopeState, undone: Collection[int], result: Undone
) -> EntryChanges:
    changes = [entries.change_of(connection, state, revision) for revision in undone]
    note_ids = {entry.note_id for change in changes for entry in (*change.added, *change.removed)}
    found = sorted(
        reversals(entries.versions_of(connection, state, note_ids), undone),
        key=lambda reversal: reversal.note.position,
    )
    if not found:
        return EntryChanges()
    current = entries.at(connection, state, state.revision)
    wanted = {entry.note_id: entry for entry in current}
    later = revisions.get_many(connection, (reversal.latest.revision for reversal in found))
    made = revisions.get_many(connection, undone)
    confirmed = confirmations.latest(connection, state, min(one.created_at for one in made.values()))
    adopted = {one.note.note_id for one in found if confirmed.get(one.note.note_id, 0) >= one.work.revision}
    # A proposal is undone whole or not at all: the sources of a merge must not return beside its result.
    standing = {
        one.work.revision
        for one in found
        if made[one.work.revision].action == "approve"
        and one.note.is_note
        and (one.note.note_id in adopted or (one.is_overtaken and not one.is_done and one.latest.after))
    }
    safe = safe_to_revert(
        (one for one in found if one.note.note_id not in adopted and one.work.revision not in standing),
        current,
    )
    for reversal in found:
        note_id, before = reversal.note.note_id, reversal.work.before
        if reversal.is_done and later[reversal.latest.revision].action == "undo":
            continue
        if note_id not in safe:
            _report(result.overtaken, state.scope, reversal)
            continue
        now = wanted.pop(note_id, None)
        if before:
            wanted[note_id] = replace(before, position=now.position) if now else before
        _report(result.reverted, state.scope, reversal)
    in_order = sorted(wanted.values(), key=lambda entry: entry.position)
    return EntryChanges.between(current, layout.with_true_headings(in_order))


def _report(notes: list[UndoneNote], scope: Scope, reversal: Reversal) -> None:
    if reversal.note.is_note:
        notes.append(UndoneNote(scope, reversal.note.note_id, reversal.note.text))
