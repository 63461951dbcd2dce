"""The workspace part of an agent's prompt: its identity files in full, and a list of its other files."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from airflow_agent_memory.core.workspace import listing
from airflow_agent_memory.core.workspace.file_text import text_of
from airflow_agent_memory.core.workspace.paths import IDENTITY_FILES
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.workspace import contents
from airflow_agent_memory.service.workspace.files import add_reads, visible
from airflow_agent_memory.store import database, file_records
from airflow_agent_memory.store.database import Connection


@dataclass(frozen=True)
class IdentityFile:
    path: str
    text: str
    version: int
    digest: str


@dataclass(frozen=True)
class Briefing:
    #: A task passes it as ``replay`` to get the same briefing. None for a person.
    id: int | None
    identity: list[IdentityFile]
    listing: str


def load(caller: Caller, name: str, replay: int | None = None, key: str | None = None) -> Briefing:
    """The current briefing, or the one that ``replay`` names if this task instance was given it."""
    common = agents.use(caller, name)
    # A task's briefing names the key's files, so it is kept with them.
    agent = agents.partition(caller, common, key, create=isinstance(caller, Task))
    with database.reading() as connection:
        earlier = None
        if replay is not None and isinstance(caller, Task):
            earlier = file_records.earlier_briefing(connection, agent, replay, caller.author)
        briefing = _parse(earlier, replay) if earlier else _current(connection, common, agent)
    if not isinstance(caller, Task):
        return briefing
    with database.writing() as connection:
        add_reads(
            connection, caller, common, "identity", [(one.path, one.version) for one in briefing.identity]
        )
        if earlier:
            return briefing
        agents.keep(connection, agent)
        kept = json.dumps(asdict(briefing))
        return _parse(kept, file_records.add_briefing(connection, agent, caller.ti_id, kept))


def _current(connection: Connection, common: Agent, own: Agent) -> Briefing:
    current = {file.path: file for file in visible(connection, common, own)}
    identity = [
        IdentityFile(
            file.path,
            text_of(contents.of_version(connection, common, file).data) or "",
            file.id,
            str(file.digest),
        )
        for file in filter(None, map(current.get, IDENTITY_FILES))
    ]
    return Briefing(None, identity, listing.render(list(current.values())))


def _parse(kept: str, briefing_id: int | None) -> Briefing:
    values = json.loads(kept)
    return Briefing(briefing_id, [IdentityFile(**file) for file in values["identity"]], values["listing"])
