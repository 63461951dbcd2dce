"""Agents, their keys and the DAGs that they admit. Locking a row serialises its writers."""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.store.database import Connection, batches, insert_if_absent
from airflow_agent_memory.store.tables.base import author_values, read_author
from airflow_agent_memory.store.tables.workspace import admission
from airflow_agent_memory.store.tables.workspace import agent as table

#: Starts the name of an agent that an import is still writing. No real agent's name can.
STAGING_PREFIX = "."
_KEY_PREFIX = ":"

#: For queries that join the table: the agent's name as ``name``, also in a key's row, and ``partition_key``.
NAME_COLUMNS = (sa.func.coalesce(table.c.partition_of, table.c.name).label("name"), table.c.partition_key)


@dataclass(frozen=True, slots=True)
class Agent:
    """An agent, or with ``key`` the files and conversations of one of its keys."""

    id: int
    name: str
    #: DAG ids and globs. None admits every DAG. A key's row admits none: its agent's list applies.
    admitted_dags: list[str] | None
    file_count: int
    #: Bytes in its files, and bytes kept for their earlier versions.
    size: int
    history_size: int
    created_at: datetime
    author: Author
    key: str | None = None

    def __str__(self) -> str:
        return describe(self.name, self.key)


def describe(name: str, key: str | None) -> str:
    return f"agent {name!r}" if key is None else f"agent {name!r}, key {key!r}"


def row_name(name: str, key: str | None) -> str:
    # Row names are stored, so a change here needs a migration. No agent's name has a slash.
    return name if key is None else _KEY_PREFIX + hashlib.sha256(f"{name}/{key}".encode()).hexdigest()


def _name_values(name: str, key: str | None) -> dict[str, str | None]:
    return {"name": row_name(name, key), "partition_of": None if key is None else name, "partition_key": key}


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Agent]:
    rows = connection.execute(query).all()
    admitted = defaultdict(list)
    for batch in batches(row.id for row in rows if not row.admits_all and row.partition_key is None):
        for agent_id, dag_id in connection.execute(admission.select().where(admission.c.agent_id.in_(batch))):
            admitted[agent_id].append(dag_id)
    return [
        Agent(
            row.id,
            row.partition_of or row.name,
            None if row.admits_all else sorted(admitted[row.id]),
            row.file_count,
            row.size,
            row.history_size,
            row.created_at,
            read_author(row),
            row.partition_key,
        )
        for row in rows
    ]


def get(connection: Connection, name: str, key: str | None = None) -> Agent | None:
    return next(iter(_fetch(connection, table.select().where(table.c.name == row_name(name, key)))), None)


def lock(connection: Connection, agent_id: int) -> Agent | None:
    """Lock the agent's row. To avoid deadlocks, lock scopes first, and then agents by name and id."""
    # key_share lets Postgres insert rows that refer to the agent meanwhile.
    query = table.select().where(table.c.id == agent_id).with_for_update(key_share=True)
    return next(iter(_fetch(connection, query)), None)


def keep(connection: Connection, agent_id: int) -> bool:
    """Whether the agent exists. It then cannot be deleted meanwhile. On Postgres, no writer delays this."""
    query = sa.select(table.c.id).where(table.c.id == agent_id).with_for_update(read=True, key_share=True)
    return connection.scalar(query) is not None


def all_agents(connection: Connection, *, with_keys: bool = True) -> list[Agent]:
    """By name, each followed by its keys."""
    query = table.select().where(~table.c.name.startswith(STAGING_PREFIX))
    found = _fetch(connection, query if with_keys else query.where(table.c.partition_of.is_(None)))
    return sorted(found, key=lambda agent: (agent.name, agent.key or ""))


def keys_of(
    connection: Connection, agent: Agent, limit: int, offset: int = 0, prefix: str = ""
) -> list[Agent]:
    query = table.select().where(_is_key_of(agent, prefix)).order_by(table.c.partition_key)
    return _fetch(connection, query.limit(limit).offset(offset))


def count_keys(connection: Connection, agent: Agent, prefix: str = "") -> int:
    return connection.execute(sa.select(sa.func.count()).where(_is_key_of(agent, prefix))).scalar_one()


def _is_key_of(agent: Agent, prefix: str = "") -> sa.ColumnElement[bool]:
    where = table.c.partition_of == agent.name
    # LIKE ignores case on SQLite.
    return where & (sa.func.substr(table.c.partition_key, 1, len(prefix)) == prefix) if prefix else where


def with_key(connection: Connection, key: str) -> list[Agent]:
    """That key's row in every agent that has one."""
    found = _fetch(connection, table.select().where(table.c.partition_key == key))
    return sorted(found, key=lambda agent: agent.name)


def add_if_absent(
    connection: Connection, name: str, author: Author, at: datetime, key: str | None = None
) -> tuple[Agent, bool]:
    """The row, locked, and whether this call created it. A new agent admits every DAG."""
    values = {"admits_all": key is None, "file_count": 0, "size": 0, "history_size": 0, "created_at": at}
    insert_if_absent(connection, table, _name_values(name, key) | values | author_values(author))
    query = table.select().where(table.c.name == row_name(name, key))
    [agent] = _fetch(connection, query.with_for_update(key_share=True))
    return agent, (agent.created_at, agent.author) == (at, author)


def rename(connection: Connection, agent: Agent, name: str, key: str | None) -> None:
    connection.execute(table.update().where(table.c.id == agent.id), _name_values(name, key))


def admit(connection: Connection, agent: Agent, dag_ids: Collection[str] | None) -> None:
    connection.execute(table.update().where(table.c.id == agent.id), {"admits_all": dag_ids is None})
    connection.execute(admission.delete().where(admission.c.agent_id == agent.id))
    if dag_ids:
        connection.execute(admission.insert(), [{"agent_id": agent.id, "dag_id": one} for one in {*dag_ids}])


def grow(connection: Connection, agent_id: int, **amounts: int) -> None:
    changes = {name: table.c[name] + amount for name, amount in amounts.items()}
    connection.execute(table.update().where(table.c.id == agent_id).values(changes))


def delete(connection: Connection, agent: Agent) -> None:
    """The deletion cascades to all rows that refer to it. An agent's keys go with it."""
    connection.execute(table.delete().where(table.c.id == agent.id))
    if agent.key is None:  # Second, since the first statement waits for anyone who is adding a key.
        connection.execute(table.delete().where(_is_key_of(agent)))
