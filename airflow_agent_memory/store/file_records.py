"""The files and briefings that task tries read, and stored responses for idempotent file changes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.store.agents import NAME_COLUMNS, Agent
from airflow_agent_memory.store.database import Connection, insert_one
from airflow_agent_memory.store.tables.notes import task_try
from airflow_agent_memory.store.tables.workspace import agent as agent_table
from airflow_agent_memory.store.tables.workspace import briefing, file_read, file_request
from airflow_agent_memory.store.tries import is_same_task_instance

ReadKind = Literal["identity", "read", "search", "sql"]

RETRIES_END = timedelta(hours=6)


@dataclass(frozen=True, slots=True)
class FileRead:
    agent: str
    path: str
    version: int
    kind: ReadKind
    at: datetime
    key: str | None = None


def add_reads(connection: Connection, agent: Agent, ti_id: str, reads: Iterable[FileRead]) -> None:
    """Reading the same version in the same way again adds nothing."""
    for read in reads:
        values = {"ti_id": ti_id, "agent_id": agent.id, "path": read.path, "version": read.version}
        values["kind"] = read.kind
        if connection.scalar(sa.select(file_read.c.id).filter_by(**values).limit(1)) is None:
            connection.execute(file_read.insert(), values | {"created_at": read.at})


def reads_of_try(connection: Connection, ti_id: str) -> list[FileRead]:
    return [read for _, read in _reads(connection, file_read.c.ti_id == ti_id)]


def reads_of_agent(connection: Connection, agent: Agent) -> list[tuple[str, FileRead]]:
    """Pairs of task instance id and read."""
    return _reads(connection, file_read.c.agent_id == agent.id)


def _reads(connection: Connection, where: sa.ColumnElement[bool]) -> list[tuple[str, FileRead]]:
    query = sa.select(file_read, *NAME_COLUMNS).join(agent_table).where(where).order_by(file_read.c.id)
    return [
        (row.ti_id, FileRead(row.name, row.path, row.version, row.kind, row.created_at, row.partition_key))
        for row in connection.execute(query)
    ]


def add_briefing(connection: Connection, agent: Agent, ti_id: str, content: str) -> int:
    return insert_one(connection, briefing, {"ti_id": ti_id, "agent_id": agent.id, "content": content})


def earlier_briefing(connection: Connection, agent: Agent, briefing_id: int, author: Author) -> str | None:
    """That briefing, if it was given to any try of the same task instance."""
    query = (
        sa.select(briefing.c.content)
        .join(task_try)
        .where(briefing.c.id == briefing_id, briefing.c.agent_id == agent.id)
        .where(is_same_task_instance(author))
    )
    content: str | None = connection.scalar(query)
    return content


def earlier_answer(connection: Connection, agent: Agent, key: str) -> str | None:
    query = sa.select(file_request.c.answer).filter_by(agent_id=agent.id, request_key=key)
    answer: str | None = connection.scalar(query)
    return answer


def add_answer(connection: Connection, agent: Agent, key: str, answer: str, now: datetime) -> None:
    drop_answers(connection, agent, now - RETRIES_END)
    values: dict[str, Any] = {"agent_id": agent.id, "request_key": key, "answer": answer, "created_at": now}
    connection.execute(file_request.insert(), values)


def drop_answers(connection: Connection, agent: Agent, before: datetime) -> None:
    is_old = file_request.c.created_at < before
    connection.execute(file_request.delete().where(file_request.c.agent_id == agent.id, is_old))
