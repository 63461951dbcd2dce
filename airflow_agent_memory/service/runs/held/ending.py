"""Applying a task's held changes when it has succeeded, and dropping them when it has not."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from datetime import datetime

from airflow_agent_memory.core.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from airflow_agent_memory.core.workspace import file_text
from airflow_agent_memory.service import agents, bulkhead
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.notes import commits
from airflow_agent_memory.service.notes.planning import Draft
from airflow_agent_memory.service.review import file_changes, note_changes, policy
from airflow_agent_memory.service.runs.held.files import content_of
from airflow_agent_memory.service.workspace import changes, contents, sql
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import agents as stored_agents
from airflow_agent_memory.store import airflow_tables, database, entries, files, held, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.held import HeldFile, HeldNote, Holder, Step

# After this long, a file that others keep changing goes to review, so that the rest is still applied.
_REPLAY_SECONDS = 15


@dataclass
class Applied:
    applied: int = 0
    proposed: int = 0
    #: What could not be done as the run asked, and what was done instead.
    remarks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Rebased:
    """A held file's content, computed again for a file that someone changed to ``base`` meanwhile."""

    base: str | None
    #: None if the run's edits or SQL no longer apply.
    content: FileContent | None


def apply(caller: Caller, holds: Collection[str]) -> Applied:
    """Make the try's held changes in one transaction, and drop those of other tries. Idempotent."""
    task = caller.as_task("apply held changes")
    task = Task(task.ti_id, task.author, counts_writes=False)  # Each was counted when it was held.
    holder, deadline = Holder(task.author, holds), time.monotonic() + _REPLAY_SECONDS
    with database.reading() as connection:
        if not airflow_tables.has_succeeded(connection, task.ti_id):
            raise Conflict("Airflow does not have this try as a success, so nothing was applied.")
        held_files = held.files(connection, holder)
        held_scopes = {note.scope for note in held.notes(connection, holder)}
    task.readable_scopes(held_scopes)  # Looks up its rights, which cannot be done in the transaction.
    with ExitStack() as locks:
        for agent_id, path in sorted({(file.agent_id, file.path) for file in held_files}):
            lock = changes.file_lock(agent_id, path)
            if lock.acquire(timeout=max(deadline - time.monotonic(), 0)):
                locks.callback(lock.release)
        while True:
            rebased = {file.id: _rebase(file, deadline) for file in held_files}
            bulkhead.take_turn_at(held_scopes)
            with suppress(changes.ConcurrentChange), database.writing() as connection:
                return _apply_all(connection, task, holder, rebased, time.monotonic() < deadline)


def drop(caller: Caller, keep: Collection[str]) -> int:
    """Drop the task instance's held changes, except those of the holds in ``keep``. Returns the count."""
    author = caller.as_task("drop held changes").author
    with database.writing() as connection:
        return _delete(connection, *held.of_task_instance(connection, author, keep))


def clean(before: datetime, dry_run: bool) -> int:
    """Drop the held changes that killed tasks left behind."""
    with database.writing() as connection:
        notes, held_files = held.older_than(connection, before)
        return len(notes) + len(held_files) if dry_run else _delete(connection, notes, held_files)


def _apply_all(
    connection: Connection, task: Task, holder: Holder, rebased: Mapping[str, _Rebased], may_retry: bool
) -> Applied:
    for scope in sorted({note.scope for note in held.notes(connection, holder)}, key=scopes.lock_order):
        scopes.lock(connection, scope)
    locked = _lock_agents(connection, held.of_task_instance(connection, task.author)[1])
    # Read again under the locks: a retry of this call may have applied them meanwhile.
    result = Applied()
    for note in held.notes(connection, holder):
        _apply_note(connection, task, note, result)
    for file in held.files(connection, holder):
        agent = agents.lock(connection, locked[file.agent_id])
        try:
            _apply_file(connection, task, agent, file, rebased.get(file.id), may_retry, result)
        except (LimitExceeded, Conflict) as error:
            result.remarks.append(f"{file.path} of {agent} could not be saved. {error}")
    _delete(connection, *held.of_task_instance(connection, task.author))
    return result


def _apply_note(connection: Connection, task: Task, note: HeldNote, result: Applied) -> None:
    if note.action == "none":
        return
    if not task.may("GET", note.scope):
        result.remarks.append(f"A change was dropped, because this DAG may no longer use {note.scope}.")
        return
    state = scopes.lock(connection, note.scope)
    old = entries.by_id(connection, state, note.note_id) if note.note_id else None
    if old and old.text != note.old_text:
        instead = "it was not forgotten" if note.action == "forget" else "its correction is a note of its own"
        result.remarks.append(f"Someone changed note {old.note_id} during the run, so {instead}.")
        old = None
    copies = [old] if old else []
    draft = None if note.action == "forget" else Draft(note.text, note.pinned, note.expires_at)
    if not (draft or copies):
        return
    new, change = note_changes.plan(connection, state, copies, draft)
    action = "forget" if draft is None else "replace" if old else "remember"
    if not change:
        return
    if not (note.review or policy.needs_review(task, note.scope)):
        try:
            commits.commit(connection, task, state, action, change, evidence=note.evidence)
        except LimitExceeded:
            result.remarks.append(f"A note was sent to review, because {note.scope} is full.")
        else:
            result.applied += 1
            return
    changed = note_changes.describe(copies, new if draft else None)
    proposal = note_changes.propose(connection, task, state, changed, note.evidence)
    result.proposed += proposal.status == "pending"


def _rebase(file: HeldFile, deadline: float) -> _Rebased:
    """Repeat the run's edits or SQL on the file as it is now. That is slow, so no connection is open."""
    with database.reading() as connection:
        agent = stored_agents.get(connection, file.agent, file.key)
        now = files.current(connection, agent, file.path) if agent else None
        base = now.digest if now else None
        if agent is None or base == file.base or not _can_be_repeated(file):
            return _Rebased(base, None)
        content = contents.of_version(connection, agent, now) if now else FileContent(file.path)
    try:
        for step in file.steps:
            if time.monotonic() > deadline:
                return _Rebased(base, None)
            content = _repeat(agent, content, step)
    except (InvalidInput, LimitExceeded, Conflict, NotFound):
        return _Rebased(base, None)
    return _Rebased(base, content)


def _can_be_repeated(file: HeldFile) -> bool:
    return file.steps[0][0] in ("edit", "sql")


def _repeat(agent: Agent, old: FileContent, step: Step) -> FileContent:
    action, arguments = step
    if action == "edit":
        return contents.check(old.path, file_text.edited(old.data, old.path, **arguments))
    changed, _ = sql.execute(agent, old, arguments["sql"], arguments["parameters"])
    return old if changed is None else contents.check(old.path, changed)


def _apply_file(
    connection: Connection,
    task: Task,
    agent: Agent,
    file: HeldFile,
    rebased: _Rebased | None,
    may_retry: bool,
    result: Applied,
) -> None:
    common = agent if agent.key is None else stored_agents.get(connection, agent.name)
    if common is None or not agents.admits(common, task.author.dag_id):
        raise Conflict("The agent no longer admits this DAG.")
    if file.digest == file.base and not file.overwrites:  # The run reverted its own change.
        return
    old = files.current(connection, agent, file.path)
    digest = old.digest if old else None
    content, clashes = content_of(connection, file), digest != file.base and not file.overwrites
    if clashes and _can_be_repeated(file) and rebased:
        if rebased.base != digest and may_retry:
            raise changes.ConcurrentChange
        if rebased.base == digest and rebased.content:
            content, clashes = rebased.content, False
    is_all_sql = all(action == "sql" for action, _ in file.steps)
    if content.digest == digest and not (clashes and is_all_sql):
        return
    if not (clashes or file.review or changes.needs_review(task, file.path)):
        reason = ";\n".join(arguments["sql"] for _, arguments in file.steps)[:500] if is_all_sql else None
        contents.commit(connection, task, agent, content, file.steps[-1][0], reason=reason)
        result.applied += 1
        return
    if clashes:
        result.remarks.append(f"Someone changed {file.path} during the run, so this change waits for review.")
    # Statements are approved one by one. Several edits are easier to judge as the file that they make.
    whole: Step = ("write" if content.digest else "delete", {})
    for action, arguments in file.steps if is_all_sql or (len(file.steps) == 1 and not clashes) else [whole]:
        proposal = file_changes.propose(connection, task, agent, action, content, arguments, old)
        result.proposed += proposal.status == "pending"


def _lock_agents(connection: Connection, held_files: Sequence[HeldFile]) -> dict[int, Agent]:
    in_order = sorted({(file.agent, file.agent_id) for file in held_files})
    locked = (stored_agents.lock(connection, agent_id) for _, agent_id in in_order)
    return {agent.id: agent for agent in locked if agent}


def _delete(connection: Connection, notes: Sequence[HeldNote], held_files: Sequence[HeldFile]) -> int:
    _lock_agents(connection, held_files)
    for note in notes:
        held.delete_note(connection, note)
    for file in held_files:
        held.delete_file(connection, file)
    return len(notes) + len(held_files)
