"""Agents and the DAGs that they admit. Locking an agent's row serialises its writers."""

from __future__ import annotations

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


@dataclass(frozen=True, slots=True)
class Agent:
    id: int
    name: str
    #: None admits every DAG.
    admitted_dags: list[str] | None
    file_count: int
    #: Bytes in its files, and bytes kept for their earlier versions.
    size: int
    history_size: int
    created_at: datetime
    author: Author


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Agent]:
    rows = connection.execute(query).all()
    admitted = defaultdict(list)
    for batch in batches(row.id for row in rows if not row.admits_all):
        for agent_id, dag_id in connection.execute(admission.select().where(admission.c.agent_id.in_(batch))):
            admitted[agent_id].append(dag_id)
    return [
        Agent(
            row.id,
            row.name,
            None if row.admits_all else sorted(admitted[row.id]),
            row.file_count,
            row.size,
            row.history_size,
            row.created_at,
            read_author(row),
        )
        for row in rows
    ]


def get(connection: Connection, name: str) -> Agent | None:
    return next(iter(_fetch(connection, table.select().where(table.c.name == name))), None)


def lock(connection: Connection, agent_id: int) -> Agent | None:
    """Lock the agent's row. To avoid deadlocks, lock scopes first, and several agents in order of name."""
    # key_share lets Postgres insert rows that refer to the agent meanwhile.
    query = table.select().where(table.c.id == agent_id).with_for_update(key_share=True)
    return next(iter(_fetch(connection, query)), None)


def keep(connection: Connection, agent_id: int) -> bool:
    """Whether the agent exists. It then cannot be deleted meanwhile. On Postgres, no writer delays this."""
    query = sa.select(table.c.id).where(table.c.id == agent_id).with_for_update(read=True, key_share=True)
    return connection.scalar(query) is not None


def all_agents(connection: Connection) -> list[Agent]:
    query = table.select().where(~table.c.name.startswith(STAGING_PREFIX))
    return sorted(_fetch(connection, query), key=lambda agent: agent.name)


def add_if_absent(connection: Connection, name: str, author: Author, at: datetime) -> tuple[Agent, bool]:
    """The agent, locked, and whether this call created it. A new one admits every DAG."""
    values = {"name": name, "admits_all": True, "file_count": 0, "size": 0, "history_size": 0}
    insert_if_absent(connection, table, values | {"created_at": at} | author_values(author))
    [agent] = _fetch(connection, table.select().where(table.c.name == name).with_for_update(key_share=True))
    return agent, (agent.created_at, agent.author) == (at, author)


def admit(connection: Connection, agent: Agent, dag_ids: Collection[str] | None) -> None:
    connection.execute(table.update().where(table.c.id == agent.id), {"admits_all": dag_ids is None})
    connection.execute(admission.delete().where(admission.c.agent_id == agent.id))
    if dag_ids:
        connection.execute(admission.insert(), [{"agent_id": agent.id, "dag_id": one} for one in {*dag_ids}])


def grow(connection: Connection, agent_id: int, **amounts: int) -> None:
    changes = {name: table.c[name] + amount for name, amount in amounts.items()}
    connection.execute(table.update().where(table.c.id == agent_id).values(changes))


def delete(connection: Connection, agent: Agent) -> None:
    """The deletion cascades to all rows that refer to the agent."""
    connection.execute(table.delete().where(table.c.id == agent.id))
