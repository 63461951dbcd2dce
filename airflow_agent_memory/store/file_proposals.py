"""Changes to files that wait for a person, and the decisions on them. Changes need the agent's lock."""

from __future__ import annotations

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.store import chunks
from airflow_agent_memory.store.agents import NAME_COLUMNS, Agent
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.proposals import ListedStatus, Status
from airflow_agent_memory.store.retention import delete_or_count
from airflow_agent_memory.store.tables.base import author_values, read_author
from airflow_agent_memory.store.tables.workspace import agent as agent_table
from airflow_agent_memory.store.tables.workspace import file_proposal as table

Action = Literal["write", "edit", "delete", "sql"]


@dataclass(frozen=True, slots=True, kw_only=True)
class FileProposal:
    id: str
    agent: str
    #: The key of the agent whose file it is.
    key: str | None = None
    path: str
    author: Author
    action: Action
    #: The file as it would be, the file to delete, or the SQL. A placeholder for a large or binary file.
    text: str
    old_text: str | None
    #: Whether ``text`` is the whole change, so that a reviewer may reword it.
    editable: bool
    #: The bytes of its payload: the file to write, or as JSON the arguments of the edit or the SQL.
    size: int
    created_at: datetime
    #: The digest of the file that it was made against.
    base: str | None
    #: Equal for repeats of one proposal.
    digest: str
    status: Status = "pending"
    repeats: int = 0
    decided_at: datetime | None = None
    decided_by: str | None = None
    #: Why it was rejected.
    reason: str | None = None
    # It is listed among the proposals about notes, and so has their fields.
    dag_id: None = None
    shared: None = None
    note_id: None = None


_COLUMNS = [field.name for field in fields(FileProposal) if field.name in table.c]
_PROPOSALS = sa.select(table, *NAME_COLUMNS).join(agent_table).order_by(table.c.created_at, table.c.id)
_IS_PENDING = table.c.status == "pending"


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[FileProposal]:
    return [
        FileProposal(
            agent=row.name,
            key=row.partition_key,
            author=read_author(row),
            **{name: getattr(row, name) for name in _COLUMNS},
        )
        for row in connection.execute(query)
    ]


def add(connection: Connection, agent: Agent, proposal: FileProposal, payload: bytes) -> None:
    values = {name: getattr(proposal, name) for name in _COLUMNS} | author_values(proposal.author)
    connection.execute(table.insert(), values | {"agent_id": agent.id})
    chunks.put(connection, agent.id, proposal.id, 0, payload)


def get(connection: Connection, proposal_id: str) -> FileProposal | None:
    return next(iter(_fetch(connection, _PROPOSALS.where(table.c.id == proposal_id))), None)


def payload(connection: Connection, agent: Agent, proposal: FileProposal) -> bytes:
    """Empty once the proposal is decided."""
    return chunks.get(connection, agent.id, proposal.id, 0)


def of_agent(connection: Connection, agent: Agent, digest: str | None = None) -> list[FileProposal]:
    query = _PROPOSALS.where(table.c.agent_id == agent.id)
    return _fetch(connection, query if digest is None else query.where(table.c.digest == digest))


def by_run(connection: Connection, dag_id: str, run_id: str) -> list[FileProposal]:
    return _fetch(
        connection, _PROPOSALS.where(table.c.author_dag_id == dag_id, table.c.author_run_id == run_id)
    )


def page(connection: Connection, status: ListedStatus, limit: int) -> list[FileProposal]:
    """Pending ones oldest first, and rejected ones newest first."""
    order = table.c.created_at if status == "pending" else table.c.decided_at.desc()
    query = _PROPOSALS.where(_is_listed(status)).order_by(None).order_by(order, table.c.id)
    return _fetch(connection, query.limit(limit))


def count(connection: Connection, status: ListedStatus) -> int:
    return connection.execute(sa.select(sa.func.count()).where(_is_listed(status))).scalar_one()


def _is_listed(status: ListedStatus) -> sa.ColumnElement[bool]:
    """An old rejection has lost its text, and only stops a repeat."""
    return _IS_PENDING if status == "pending" else (table.c.status == status) & (table.c.text != "")


def pending_bytes(connection: Connection, agent: Agent) -> int:
    size = table.c.size + sa.func.length(table.c.text) + sa.func.coalesce(sa.func.length(table.c.old_text), 0)
    return int(
        connection.scalar(sa.select(sa.func.sum(size)).where(table.c.agent_id == agent.id, _IS_PENDING)) or 0
    )


def update(connection: Connection, proposal: FileProposal, **values: Any) -> None:
    """Setting the status also deletes the payload."""
    connection.execute(table.update().where(table.c.id == proposal.id), values)
    if "status" in values:
        agent_id = connection.execute(
            sa.select(table.c.agent_id).where(table.c.id == proposal.id)
        ).scalar_one()
        chunks.drop_owner(connection, agent_id, proposal.id)


def blank_rejected(connection: Connection, agent: Agent, before: datetime) -> None:
    """Erase the texts of old rejections. Their digests still keep them from being proposed again."""
    where = (table.c.agent_id == agent.id) & (table.c.status == "rejected") & (table.c.decided_at < before)
    connection.execute(table.update().where(where), {"text": "", "old_text": None, "reason": None})


def drop_approved(connection: Connection, agent: Agent, before: datetime, dry_run: bool) -> int:
    """Withdrawn ones go too."""
    is_settled = table.c.status.in_(("approved", "withdrawn"))
    where = (table.c.agent_id == agent.id) & is_settled & (table.c.decided_at < before)
    return delete_or_count(connection, table, where, dry_run)
