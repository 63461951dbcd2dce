"""Holding a change to a file. Until it is applied, only the run that made it sees the change."""

from __future__ import annotations

import json
from dataclasses import replace

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.service import clock, quotas
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import held
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.files import FileVersion
from airflow_agent_memory.store.held import HeldFile, Holder, Step


def by_path(connection: Connection, caller: Caller, hold: str | None, agent: Agent) -> dict[str, HeldFile]:
    """The agent's files that the caller has changed. A call that names no hold sees none."""
    if hold is None:
        return {}
    holder = Holder(caller.as_task("hold a change").author, [hold])
    return {file.path: file for file in held.files(connection, holder) if file.agent_id == agent.id}


def content_of(connection: Connection, file: HeldFile) -> FileContent:
    return FileContent(file.path, held.content(connection, file), file.digest, file.is_text, file.summary)


def as_version(caller: Caller, file: HeldFile) -> FileVersion:
    """The held file as a row of a file listing. It has no stored version yet, so its id is 0."""
    described = (file.agent, file.path, file.digest, file.size, file.is_text, file.summary)
    return FileVersion(0, *described, file.steps[-1][0], None, file.created_at, caller.author, key=file.key)


def hold_change(
    connection: Connection,
    caller: Caller,
    hold: str,
    agent: Agent,
    step: Step,
    content: FileContent,
    old: FileVersion | None,
    *,
    review: bool,
    is_conditional: bool,
) -> None:
    """Make ``content`` what the run sees of a locked agent's file, whose stored version is ``old``."""
    contents.require_room(connection, agent, content, old)
    mine = by_path(connection, caller, hold, agent)
    earlier = mine.get(content.path)
    is_whole = step[0] in ("write", "delete")
    file = HeldFile(
        id=new_note_id(),
        agent_id=agent.id,
        agent=agent.name,
        key=agent.key,
        path=content.path,
        base=old.digest if old else None,
        digest=content.digest,
        size=len(content.data),
        is_text=content.is_text,
        summary=content.summary,
        steps=[step] if is_whole or not earlier else [*earlier.steps, step],
        overwrites=(is_whole and not is_conditional) or bool(earlier and earlier.overwrites),
        review=review or bool(earlier and earlier.review),
        created_at=clock.now(),
    )
    if earlier:
        file = replace(file, id=earlier.id, base=earlier.base)
    together = (mine | {file.path: file}).values()
    sizes = sum(one.size for one in together), sum(len(json.dumps(one.steps)) for one in together)
    if max(sizes) > settings.max_agent_bytes():
        raise LimitExceeded(
            f"The changes to this agent that wait for the task to succeed would pass "
            f"{settings.max_agent_bytes():,} bytes. Nothing was changed. Write less, or raise "
            f"{settings.max_agent_bytes}."
        )
    quotas.count_write(connection, caller)
    held.put_file(connection, caller.author, hold, file, content.data)
