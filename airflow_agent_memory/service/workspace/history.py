"""Earlier versions of files: listing them, restoring one, undoing a run's, and dropping old ones."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby
from typing import Annotated

from airflow_agent_memory.core.errors import Conflict, LimitExceeded, NotFound
from airflow_agent_memory.core.workspace.paths import check_path
from airflow_agent_memory.service import agents, answers, clock
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import lifecycle
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.service.workspace import changes, contents
from airflow_agent_memory.service.workspace.changes import Terms
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import agents as stored_agents
from airflow_agent_memory.store import database, file_proposals, file_records, files
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.files import FileVersion


@dataclass(frozen=True)
class VersionPage:
    versions: list[Annotated[FileVersion, ShownAs(answers.FileVersionAnswer)]]
    total_entries: int


@dataclass
class UndoneFiles:
    reverted: list[FileVersion] = field(default_factory=list)
    overtaken: list[FileVersion] = field(default_factory=list)
    withdrawn_proposals: int = 0
    skipped: list[str] = field(default_factory=list)


def page(
    caller: Caller,
    name: str,
    path: str | None = None,
    limit: int = 100,
    offset: int = 0,
    key: str | None = None,
) -> VersionPage:
    """The kept versions of one file or of all, newest first."""
    agents.require(caller, "GET", "read the history of files")
    agent = agents.use(caller, name, key=key)
    if path is not None:
        check_path(path)
    with database.reading() as connection:
        return VersionPage(
            files.history(connection, agent, path, limit, offset), files.count(connection, agent, path)
        )


def restore(
    caller: Caller, name: str, version: int, if_match: str | None = None, key: str | None = None
) -> FileVersion:
    """Restore a file's content at a version. This adds a new version, unless nothing changes."""
    agents.require(caller, "PUT", "restore a file")
    agent = agents.partition(caller, agents.use(caller, name, "PUT"), key)
    with database.writing() as connection:
        agents.lock(connection, agent)
        if (wanted := files.get(connection, agent, version)) is None:
            raise NotFound(f"The agent has no version {version}. Its history lists those that are kept.")
        now = files.current(connection, agent, wanted.path)
        changes.require_match(wanted.path, now.digest if now else None, Terms(if_match=if_match))
        content = contents.of_version(connection, agent, wanted)
        restored = contents.commit(connection, caller, agent, content, "restore", reason=f"Version {version}")
        return restored or now or wanted


def undo_run(
    connection: Connection, caller: Caller, dag_id: str, run_id: str, is_allowed: bool
) -> UndoneFiles:
    """Revert the files that nobody has changed since the run, and withdraw its proposals."""
    result = UndoneFiles()
    written = files.by_run(connection, dag_id, run_id)
    waiting = [one for one in file_proposals.by_run(connection, dag_id, run_id) if one.status == "pending"]
    names = {(one.agent, one.key) for one in written} | {(one.agent, one.key) for one in waiting}
    if names and not is_allowed:
        result.skipped.append("You may not change the files of agents.")
        return result
    found = filter(None, (stored_agents.get(connection, name, key) for name, key in names))
    for agent in sorted(found, key=lambda agent: (agent.name, agent.id)):
        agents.lock(connection, agent)
        own = [one for one in written if (one.agent, one.key) == (agent.name, agent.key)]
        own.sort(key=lambda one: (one.path, -one.id))
        by_file = [list(versions) for _, versions in groupby(own, key=lambda one: one.path)]
        # Remove the files that the run created first, to free space for those that it deleted.
        for versions in sorted(by_file, key=lambda versions: (versions[-1].previous > 0, -versions[0].size)):
            _undo_file(connection, caller, agent, versions, f"Run {run_id} of {dag_id}", result)
        for proposal in file_proposals.by_run(connection, dag_id, run_id):
            if (proposal.agent, proposal.key, proposal.status) == (agent.name, agent.key, "pending"):
                lifecycle.withdraw(connection, caller, proposal)
                result.withdrawn_proposals += 1
    return result


def clean(before: datetime, dry_run: bool) -> Counter[str]:
    dropped: Counter[str] = Counter(file_versions=0)
    with database.reading() as connection:
        every_agent = stored_agents.all_agents(connection)
    for agent in every_agent:  # One transaction each, so that tasks are not kept waiting.
        with database.writing() as connection:
            if stored_agents.lock(connection, agent.id):
                dropped["file_versions"] += files.drop_history(connection, agent, before, dry_run)
                dropped["approved_proposals"] += file_proposals.drop_approved(
                    connection, agent, before, dry_run
                )
                if not dry_run:
                    file_proposals.blank_rejected(connection, agent, before)
                    retries_ended = clock.now() - file_records.RETRIES_END
                    file_records.drop_answers(connection, agent, max(before, retries_ended))
    return dropped


def _undo_file(
    connection: Connection,
    caller: Caller,
    agent: Agent,
    written: list[FileVersion],
    reason: str,
    result: UndoneFiles,
) -> None:
    """``written`` are the run's versions of one file, newest first."""
    last, path = written[0], written[0].path
    history = {version.id: version for version in files.history(connection, agent, path)}
    if any(one.id > last.id and (one.action, one.reason) == ("undo", reason) for one in history.values()):
        return
    now = target = files.current(connection, agent, path)
    for version in written:
        # Compared by content, so that this run can be undone after a later one was.
        if version.digest != (target and target.digest):
            result.overtaken.append(version)
            break
        if version.previous and version.previous not in history:
            result.skipped.append(f"What {path} of {agent} held before is no longer in history.")
            return
        target = history.get(version.previous)
    if target != now:
        content = contents.of_version(connection, agent, target) if target else FileContent(path)
        try:
            if contents.commit(connection, caller, agent, content, "undo", reason=reason):
                result.reverted.append(last)
        except (LimitExceeded, Conflict) as error:
            result.skipped.append(f"{path} of {agent} could not be put back. {error}")
