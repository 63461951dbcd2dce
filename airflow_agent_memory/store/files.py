"""The versions of an agent's files. Changes need the agent's lock."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.store import agents, chunks
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.database import Connection, insert_one
from airflow_agent_memory.store.tables.base import author_values, read_author
from airflow_agent_memory.store.tables.workspace import agent as agent_table
from airflow_agent_memory.store.tables.workspace import file_version as table

_VERSION_ROW_BYTES = 1024


@dataclass(frozen=True, slots=True)
class FileVersion:
    id: int
    agent: str
    path: str
    #: The SHA-256 of the content, and the file's ETag. None for a deletion.
    digest: str | None
    size: int
    is_text: bool
    #: A skill's description.
    summary: str | None
    action: str
    reason: str | None
    created_at: datetime
    author: Author
    #: The version that this one replaced, which history may have dropped, or 0 if there was no file.
    previous: int = 0
    #: The key of the agent whose file it is.
    key: str | None = None


_COLUMNS = [field.name for field in fields(FileVersion) if field.name in table.c]
_VERSIONS = sa.select(table, *agents.NAME_COLUMNS).join(agent_table)
_IS_LATEST = table.c.replaced_by == 0
_IS_LIVE = _IS_LATEST & table.c.digest.is_not(None)


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[FileVersion]:
    return [
        FileVersion(
            agent=row.name,
            key=row.partition_key,
            author=read_author(row),
            **{name: getattr(row, name) for name in _COLUMNS},
        )
        for row in connection.execute(query)
    ]


def _of(agent: Agent, path: str | None = None) -> sa.ColumnElement[bool]:
    where = table.c.agent_id == agent.id
    return where if path is None else where & (table.c.path == path)


def _starts_with(prefix: str) -> sa.ColumnElement[bool]:
    # LIKE ignores case on SQLite.
    return sa.func.substr(table.c.path, 1, len(prefix)) == prefix


def owner_of(path: str) -> str:
    """The name under which ``chunks`` keeps the path's contents."""
    return hashlib.sha256(path.encode()).hexdigest()[:32]


def current(connection: Connection, agent: Agent, path: str) -> FileVersion | None:
    return next(iter(_fetch(connection, _VERSIONS.where(_of(agent, path), _IS_LIVE))), None)


def all_current(connection: Connection, agent: Agent, prefix: str = "") -> list[FileVersion]:
    """The files whose paths start with ``prefix``, in order of path."""
    found = _fetch(connection, _VERSIONS.where(_of(agent), _IS_LIVE, _starts_with(prefix)))
    return sorted(found, key=lambda file: file.path)


def largest(connection: Connection, agent: Agent, limit: int) -> list[FileVersion]:
    query = _VERSIONS.where(_of(agent), _IS_LIVE).order_by(table.c.size.desc(), table.c.id)
    return _fetch(connection, query.limit(limit))


def any_path(connection: Connection, agent: Agent, among: Collection[str], or_under: str) -> str | None:
    where = table.c.path.in_(among) | _starts_with(or_under)
    path: str | None = connection.scalar(sa.select(table.c.path).where(_of(agent), _IS_LIVE, where).limit(1))
    return path


def get(connection: Connection, agent: Agent, version: int) -> FileVersion | None:
    if version >= NEVER:
        return None
    return next(iter(_fetch(connection, _VERSIONS.where(_of(agent), table.c.id == version))), None)


def history(
    connection: Connection, agent: Agent, path: str | None = None, limit: int | None = None, offset: int = 0
) -> list[FileVersion]:
    """Newest first."""
    query = _VERSIONS.where(_of(agent, path)).order_by(table.c.id.desc())
    return _fetch(connection, query.limit(limit).offset(offset))


def count(connection: Connection, agent: Agent, path: str | None) -> int:
    return connection.execute(sa.select(sa.func.count()).where(_of(agent, path))).scalar_one()


def by_run(connection: Connection, dag_id: str, run_id: str) -> list[FileVersion]:
    query = _VERSIONS.where(table.c.author_dag_id == dag_id, table.c.author_run_id == run_id)
    return _fetch(connection, query.order_by(table.c.id))


def content(connection: Connection, agent: Agent, version: FileVersion) -> bytes | None:
    """None if the version was dropped from history after it was looked up."""
    data = chunks.get(connection, agent.id, owner_of(version.path), version.id)
    return data if len(data) == version.size else None


def contents(connection: Connection, agent: Agent, among: Collection[FileVersion]) -> dict[str, bytes]:
    """By path, the content of files that ``all_current`` has listed."""
    paths = {owner_of(file.path): file.path for file in among}
    found = chunks.get_many(connection, agent.id, paths, max((file.id for file in among), default=0))
    return {paths[owner]: data for owner, data in found.items()}


def patches(
    connection: Connection, agent: Agent, every: Sequence[FileVersion]
) -> dict[int, dict[int, bytes]]:
    """For all of an agent's versions, oldest first: by offset, the bytes that differ from the one before."""
    found: dict[int, dict[int, bytes]] = {version.id: {} for version in every}
    for path, oldest in {version.path: version.id for version in reversed(every)}.items():
        for version_id, offset, data in sorted(chunks.written(connection, agent.id, owner_of(path), oldest)):
            found[version_id][offset] = data
    return found


def add(
    connection: Connection, agent: Agent, version: FileVersion, data: bytes | bytearray, unchanged: int = 0
) -> FileVersion:
    """Make this the latest version of its path, and update the agent's totals. See ``chunks.put``."""
    old = next(iter(_fetch(connection, _VERSIONS.where(_of(agent, version.path), _IS_LATEST))), None)
    version = replace(version, previous=old.id if old and old.digest else version.previous)
    values = {name: getattr(version, name) for name in _COLUMNS if name != "id"} | author_values(
        version.author
    )
    new_id = insert_one(
        connection, table, values | {"agent_id": agent.id, "replaced_by": 0, "history_size": 0}
    )
    retired = chunks.put(connection, agent.id, owner_of(version.path), new_id, data, unchanged)
    if old:
        retired += _VERSION_ROW_BYTES
        connection.execute(
            table.update().where(table.c.id == old.id), {"replaced_by": new_id, "history_size": retired}
        )
    agents.grow(
        connection,
        agent.id,
        file_count=bool(version.digest) - bool(old and old.digest),
        size=version.size - (old.size if old else 0),
        history_size=retired,
    )
    return replace(version, id=new_id)


def rewrite(connection: Connection, agent: Agent, version: FileVersion, data: bytes, digest: str) -> None:
    """Change a stored version's content in place, and update the agent's totals. Only erase may."""
    row = connection.execute(table.select().where(table.c.id == version.id)).one()
    before = connection.execute(
        table.select().where(_of(agent, row.path), table.c.replaced_by == row.id)
    ).first()
    owner = owner_of(row.path)
    chunks.rewrite(connection, agent.id, owner, row.id, row.replaced_by or NEVER, data, before is None)
    connection.execute(table.update().where(table.c.id == row.id), {"digest": digest, "size": len(data)})
    growth = 0
    for old in (before, row):
        if old and old.replaced_by:
            retired = chunks.retired_by(connection, agent.id, owner, old.replaced_by) + _VERSION_ROW_BYTES
            connection.execute(table.update().where(table.c.id == old.id), {"history_size": retired})
            growth += retired - old.history_size
    agents.grow(
        connection, agent.id, size=0 if row.replaced_by else len(data) - row.size, history_size=growth
    )


def shrink_history(connection: Connection, agent: Agent, excess: int) -> None:
    """Drop the versions that were replaced longest ago, until that many bytes are freed."""
    through = 0
    while excess > 0:
        query = sa.select(table.c.replaced_by, table.c.history_size).where(
            _of(agent), table.c.replaced_by > through
        )
        if not (oldest := connection.execute(query.order_by(table.c.replaced_by).limit(200)).all()):
            break
        for row in oldest:
            if excess > 0:
                through, excess = row.replaced_by, excess - row.history_size
    _drop_through(connection, agent, through, dry_run=False)


def drop_history(connection: Connection, agent: Agent, before: datetime, dry_run: bool) -> int:
    """Drop the versions that were replaced before that time. Returns how many."""
    through = connection.scalar(
        sa.select(sa.func.max(table.c.id)).where(_of(agent), table.c.created_at < before)
    )
    return _drop_through(connection, agent, through or 0, dry_run)


def _drop_through(connection: Connection, agent: Agent, through: int, dry_run: bool) -> int:
    is_bare_deletion = _IS_LATEST & table.c.digest.is_(None) & (table.c.id <= through)
    where = _of(agent) & (table.c.replaced_by.between(1, through) | is_bare_deletion)
    dropped, freed = connection.execute(
        sa.select(sa.func.count(), sa.func.sum(table.c.history_size)).where(where)
    ).one()
    if dropped and not dry_run:
        connection.execute(table.delete().where(where))
        chunks.drop_history(connection, agent.id, through)
        agents.grow(connection, agent.id, history_size=-int(freed))
    return int(dropped)
