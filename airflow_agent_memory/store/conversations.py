"""Conversations and their owners. Lock the agent before changing one."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, insert_one
from airflow_agent_memory.store.retention import RowSet
from airflow_agent_memory.store.tables.conversations import conversation as table
from airflow_agent_memory.store.tables.conversations import turn


@dataclass(frozen=True, slots=True)
class Owner:
    """A DAG, or a person."""

    dag_id: str | None = None
    user_id: str | None = None
    user_name: str | None = None

    @property
    def key(self) -> str:
        return digest(self.dag_id, self.user_id)

    @property
    def imported_key(self) -> str:
        """In another installation the same id may be another person's, so there the name must match too."""
        return self.key if self.user_id is None else digest(None, self.user_id, self.user_name)


@dataclass(frozen=True, slots=True)
class Conversation:
    id: int
    name: str
    dag_id: str | None
    user_id: str | None
    team: str | None
    updated_at: datetime


def digest(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()


def owned_by(agent_id: int, owners: Collection[Owner]) -> sa.ColumnElement[bool]:
    keys = sorted({key for owner in owners for key in (owner.key, owner.imported_key)})
    # Inlined as literals, since there may be more DAGs than a statement can have bind parameters.
    listed: sa.BindParameter[Any] = sa.bindparam("owners", keys, expanding=True, literal_execute=True)
    return (table.c.agent_id == agent_id) & table.c.owner.in_(listed)


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Conversation]:
    return [
        Conversation(row.id, row.name, row.dag_id, row.user_id, row.team, row.updated_at)
        for row in connection.execute(query)
    ]


def get(connection: Connection, agent_id: int, owner: Owner, name: str) -> Conversation | None:
    query = table.select().where(owned_by(agent_id, [owner]), table.c.name == name).order_by(table.c.id)
    return next(iter(_fetch(connection, query)), None)


def page(
    connection: Connection, agent_id: int, owners: Collection[Owner], limit: int, offset: int
) -> tuple[list[Conversation], int]:
    """The latest first, and how many there are."""
    where = owned_by(agent_id, owners)
    query = table.select().where(where).order_by(table.c.updated_at.desc(), table.c.id.desc())
    total = connection.execute(sa.select(sa.func.count()).where(where)).scalar_one()
    return _fetch(connection, query.limit(limit).offset(offset)), total


def of_agent(
    connection: Connection, agent_id: int, dag_id: str | None = None, limit: int | None = None
) -> list[Conversation]:
    query = table.select().where(table.c.agent_id == agent_id).order_by(table.c.id).limit(limit)
    return _fetch(connection, query if dag_id is None else query.where(table.c.dag_id == dag_id))


def count(connection: Connection, agent_id: int) -> int:
    return connection.execute(sa.select(sa.func.count()).where(table.c.agent_id == agent_id)).scalar_one()


def dags_of(connection: Connection, agent_id: int, name: str | None = None) -> list[str]:
    """The DAGs that have a conversation with the agent, or one of that name."""
    query = sa.select(table.c.dag_id).where(table.c.agent_id == agent_id, table.c.dag_id.is_not(None))
    if name is not None:
        query = query.where(table.c.name == name)
    return list(connection.scalars(query.distinct()))


_TEAMS = (
    sa.select(table.c.dag_id, table.c.team)
    .where(table.c.dag_id.in_(sa.bindparam("dag_ids", expanding=True)), table.c.team.is_not(None))
    .group_by(table.c.dag_id, table.c.team)
    .order_by(sa.func.max(table.c.updated_at))
)


def last_known_teams(connection: Connection, dag_ids: Sequence[str]) -> dict[str, str]:
    return {row.dag_id: row.team for row in connection.execute(_TEAMS, {"dag_ids": dag_ids})}


def touch(
    connection: Connection,
    agent_id: int,
    owner: Owner,
    name: str,
    at: datetime,
    team: str | None,
    *,
    imported: bool = False,
) -> int:
    """Mark the conversation as changed, creating it if needed. Returns its id."""
    if (found := get(connection, agent_id, owner, name)) is not None:
        changes = {"updated_at": max(at, found.updated_at), "team": team or found.team}
        connection.execute(table.update().where(table.c.id == found.id), changes)
        return found.id
    key = owner.imported_key if imported else owner.key
    whose = {"owner": key, "dag_id": owner.dag_id, "user_id": owner.user_id, "team": team}
    return insert_one(connection, table, {"agent_id": agent_id, "name": name, "updated_at": at, **whose})


def merge_into(connection: Connection, source: Conversation, target_id: int) -> None:
    connection.execute(
        turn.update().where(turn.c.conversation_id == source.id), {"conversation_id": target_id}
    )
    delete(connection, source)


def delete(connection: Connection, conversation: Conversation) -> None:
    connection.execute(table.delete().where(table.c.id == conversation.id))


def old_turns(agent_id: int, before: datetime) -> RowSet:
    own = sa.exists().where(table.c.id == turn.c.conversation_id, table.c.agent_id == agent_id)
    return RowSet(turn.c.id, own.correlate(turn) & (turn.c.updated_at < before))


def old_conversations(agent_id: int, before: datetime) -> RowSet:
    return RowSet(table.c.id, (table.c.agent_id == agent_id) & (table.c.updated_at < before))
