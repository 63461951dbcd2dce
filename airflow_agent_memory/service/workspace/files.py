"""
Listing, reading, writing, editing and deleting an agent's files.

With a ``key``, the files are that key's own, except the identity files and skills, which are read-only.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded, NotFound
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.core.workspace import file_text
from airflow_agent_memory.core.workspace.paths import MAX_PATH_LENGTH, check_path, is_common
from airflow_agent_memory.service import agents, answers, clock
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.runs.held import files as held_files
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.service.workspace import changes, contents, sandbox
from airflow_agent_memory.service.workspace.changes import DEFAULT_TERMS, Plan
from airflow_agent_memory.service.workspace.changes import FileChange as FileChange
from airflow_agent_memory.service.workspace.changes import Terms as Terms
from airflow_agent_memory.service.workspace.contents import FileContent
from airflow_agent_memory.store import database, file_records, files, tries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_records import FileRead, ReadKind
from airflow_agent_memory.store.files import FileVersion as FileVersion


@dataclass(frozen=True)
class FilePage:
    files: list[Annotated[FileVersion, ShownAs(answers.FileVersionAnswer)]]
    total_entries: int
    #: Bytes in all of the agent's or the key's own files, and the most that they may hold.
    size: int
    max_size: int


def page(
    caller: Caller,
    name: str,
    prefix: str = "",
    limit: int = 100,
    offset: int = 0,
    hold: str | None = None,
    key: str | None = None,
) -> FilePage:
    """The files whose paths start with ``prefix``, in order of path."""
    common = agents.use(caller, name)
    agent = agents.partition(caller, common, key)
    check_text(prefix, "The prefix")
    with database.reading() as connection:
        found = visible(connection, common, agent, prefix[: MAX_PATH_LENGTH + 1])
        if held := held_files.by_path(connection, caller, hold, agent):
            found = [file for file in found if file.path not in held]
            kept = (file for file in held.values() if file.digest and file.path.startswith(prefix))
            found += (held_files.as_version(caller, file) for file in kept)
            found.sort(key=lambda file: file.path)
    return FilePage(found[offset : offset + limit], len(found), agent.size, settings.max_agent_bytes())


def visible(connection: Connection, common: Agent, own: Agent, prefix: str = "") -> list[FileVersion]:
    """By path, the files of ``own``. If that is a key of ``common``, also the files that all keys share."""
    found = files.all_current(connection, own, prefix)
    if own.key is not None:
        found += (file for file in files.all_current(connection, common, prefix) if is_common(file.path))
    return sorted(found, key=lambda file: file.path)


def read(
    caller: Caller,
    name: str,
    path: str,
    version: int | None = None,
    hold: str | None = None,
    key: str | None = None,
) -> tuple[FileVersion, bytes]:
    """The file as it is, or as it was at a version of its history."""
    common = agents.use(caller, name)
    agent = agents.partition(caller, common, key)
    check_path(path)
    if key is not None and is_common(path):
        agent, hold = common, None  # Nor does a key see what a run without one holds.
    with database.reading() as connection:
        if version is None:
            if held := held_files.by_path(connection, caller, hold, agent).get(path):
                if held.digest is None:
                    raise changes.missing(path)
                return held_files.as_version(caller, held), held_files.content_of(connection, held).data
            if (found := files.current(connection, agent, path)) is None:
                raise changes.missing(path)
        elif (
            (found := files.get(connection, agent, version)) is None or found.path != path or not found.digest
        ):
            raise NotFound(
                f"{path} has no content at version {version}. Its history lists those that are kept."
            )
        data = contents.of_version(connection, agent, found).data
    record_reads(caller, agent, "read", [(path, found.id)])
    return found, data


def write(
    caller: Caller, name: str, path: str, data: bytes, terms: Terms = DEFAULT_TERMS, key: str | None = None
) -> FileChange:
    """Replace or create a file. A person's first write creates the agent, which then admits every DAG."""
    agent = admit_write(caller, name, path, len(data), key)
    if terms.hold is not None:
        caller.as_task("hold a change")  # Refuse a person before their write creates the agent.
    content = contents.check(path, data)
    if data.startswith(file_text.SQLITE_HEADER):
        sandbox.screen(path, data)
    if agent is None:
        changes.require_match(path, None, terms)
        agent = agents.use(caller, name) if isinstance(caller, Task) else agents.create(caller, name)
    agent = agents.partition(caller, agent, key, create=True)
    return changes.submit(caller, agent, Plan("write", content, FileChange(path)), terms)


def admit_write(caller: Caller, name: str, path: str, size: int, key: str | None) -> Agent | None:
    """The checks of ``write`` that can run before the request body has been read."""
    agent = agents.find(caller, name, "PUT")
    check_path(path)
    agents.screen_key(key)
    contents.require_own(path, key)
    if size > settings.max_agent_bytes():
        raise too_large(
            agent and agents.partition(caller, agent, key), f"{path} would have at least {size:,} bytes"
        )
    return agent


def edit(
    caller: Caller,
    name: str,
    path: str,
    old_text: str,
    new_text: str,
    terms: Terms = DEFAULT_TERMS,
    key: str | None = None,
) -> FileChange:
    """Replace the only occurrence of ``old_text``. If that is empty, append, creating the file if needed."""
    agent = agents.use(caller, name, "PUT", key)
    check_path(path)
    contents.require_own(path, key)
    check_text(old_text, "The old text")
    check_text(new_text, "The new text")
    if not old_text and not new_text:
        raise InvalidInput("The edit is empty. Give the text to replace, the text to add, or both.")

    def make(old: FileContent) -> Plan[FileChange]:
        if old_text and old.digest is None:
            raise changes.missing(path)
        content = contents.check(path, file_text.edited(old.data, path, old_text, new_text))
        return Plan("edit", content, FileChange(path), {"old_text": old_text, "new_text": new_text})

    return changes.transform(caller, agent, path, "edit", make, terms, FileChange)


def rewrite(
    caller: Caller,
    name: str,
    path: str,
    new_data: Callable[[FileContent], bytes | None],
    key: str | None = None,
) -> FileChange:
    """Replace a file with what ``new_data`` makes of it, losing no concurrent change. None leaves it."""
    agent = agents.use(caller, name, "PUT", key)
    check_path(path)
    contents.require_own(path, key)

    def make(old: FileContent) -> Plan[FileChange]:
        data = new_data(old)
        return Plan("write", old if data is None else contents.check(path, data), FileChange(path))

    return changes.transform(caller, agent, path, "write", make, DEFAULT_TERMS, FileChange)


def delete(
    caller: Caller, name: str, path: str, terms: Terms = DEFAULT_TERMS, key: str | None = None
) -> FileChange:
    """Delete a file. It stays in history."""
    agent = agents.use(caller, name, "DELETE", key)
    contents.require_own(path, key)
    return changes.submit(caller, agent, Plan("delete", contents.check(path, None), FileChange(path)), terms)


def too_large(agent: Agent | None, need: str) -> LimitExceeded:
    with database.reading() as connection:
        return contents.too_large(connection, agent, need)


def record_reads(caller: Caller, agent: Agent, kind: ReadKind, read: list[tuple[str, int]]) -> None:
    """Put the (path, version) pairs that a task was given in its run's record."""
    if read and isinstance(caller, Task):
        with database.writing() as connection:
            add_reads(connection, caller, agent, kind, read)


def add_reads(
    connection: Connection, task: Task, agent: Agent, kind: ReadKind, read: Iterable[tuple[str, int]]
) -> None:
    agents.keep(connection, agent)
    tries.lock(connection, task.ti_id)  # A model's tool calls can arrive together.
    reads = [FileRead(agent.name, path, version, kind, clock.now()) for path, version in read]
    file_records.add_reads(connection, agent, task.ti_id, reads)
