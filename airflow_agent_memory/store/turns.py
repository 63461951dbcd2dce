"""Turns and their messages. A conversation's order is that in which its turns began."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.transcript import Message, Reason, Status, ToolCall
from airflow_agent_memory.store.conversations import Owner, owned_by
from airflow_agent_memory.store.database import Connection, batches, insert_one
from airflow_agent_memory.store.tables.base import author_values, read_author
from airflow_agent_memory.store.tables.conversations import conversation, message
from airflow_agent_memory.store.tables.conversations import turn as table

_TURNS_AT_ONCE = 25


@dataclass(frozen=True)
class Turn:
    key: str
    dag_id: str | None
    status: Status
    error: str | None
    author: Author
    updated_at: datetime
    #: Only chat sets these, through ``store.replies``.
    reason: Reason | None = None
    lease_until: datetime | None = None


@dataclass(frozen=True)
class MessageStart:
    """The start of a message, for search."""

    role: str
    text: str
    created_at: datetime


def _turn(row: Any) -> Turn:
    author = read_author(row)
    return Turn(
        row.turn_key, row.dag_id, row.status, row.error, author, row.updated_at, row.reason, row.lease_until
    )


def _message(row: Any) -> Message:
    calls = tuple(ToolCall(**call) for call in json.loads(row.tool_calls or "[]"))
    return Message(row.role, row.content, row.created_at, calls, row.tool_call_id, row.tool_name)


def _message_values(said: Message) -> dict[str, Any]:
    calls = json.dumps([vars(call) for call in said.tool_calls], ensure_ascii=False)
    return {**vars(said), "tool_calls": calls if said.tool_calls else ""}


def find(connection: Connection, conversation_id: int, key: str) -> tuple[int, Turn] | None:
    query = table.select().where(table.c.conversation_id == conversation_id, table.c.turn_key == key)
    row = connection.execute(query.order_by(table.c.id.desc())).first()
    return None if row is None else (row.id, _turn(row))


def of_conversation(connection: Connection, conversation_id: int) -> dict[int, Turn]:
    query = table.select().where(table.c.conversation_id == conversation_id).order_by(table.c.id)
    return {row.id: _turn(row) for row in connection.execute(query)}


def save(
    connection: Connection,
    conversation_id: int,
    turn_id: int | None,
    turn: Turn,
    messages: Sequence[Message] | None,
) -> int:
    """Add a turn, or replace the one with that id. Without ``messages``, it keeps its own."""
    values = {name: getattr(turn, name) for name in ("dag_id", "status", "error", "updated_at")}
    values |= {"conversation_id": conversation_id, "turn_key": turn.key, **author_values(turn.author)}
    if turn_id is None:
        turn_id = insert_one(connection, table, values | {"reason": turn.reason})
    else:
        connection.execute(table.update().where(table.c.id == turn_id), values)
    if messages:
        connection.execute(message.delete().where(message.c.turn_id == turn_id))
        rows = [{"turn_id": turn_id, "place": n, **_message_values(one)} for n, one in enumerate(messages)]
        connection.execute(message.insert(), rows)
    return turn_id


def before(connection: Connection, conversation_ids: Collection[int], turn_id: int, limit: int) -> list[int]:
    """Earlier turns, newest first. A task's unfinished turns are left out, since a retry replaces them."""
    is_lasting = (table.c.status == "done") | table.c.author_task_id.is_(None)
    # A provider goes on refusing for as long as the refused request is in the history.
    is_lasting &= sa.func.coalesce(table.c.reason, "") != "refused"
    where = table.c.conversation_id.in_(conversation_ids) & (table.c.id < turn_id) & is_lasting
    return list(
        connection.scalars(sa.select(table.c.id).where(where).order_by(table.c.id.desc()).limit(limit))
    )


def shown_to(connection: Connection, turn_id: int) -> list[int] | None:
    shown = connection.scalar(sa.select(table.c.shown).where(table.c.id == turn_id))
    return None if shown is None else list(json.loads(shown))


def set_shown(connection: Connection, turn_id: int, shown: Sequence[int]) -> None:
    connection.execute(table.update().where(table.c.id == turn_id), {"shown": json.dumps(shown)})


def messages_of(connection: Connection, turn_ids: Sequence[int]) -> Iterator[list[Message]]:
    """Each turn's messages, loaded lazily."""
    for rows in _rows_by_turn(connection, message.select(), turn_ids):
        yield [_message(row) for row in rows]


def beginnings_of(
    connection: Connection, turn_ids: Sequence[int], text_length: int, tool_length: int
) -> Iterator[list[MessageStart]]:
    """Like :func:`messages_of`, truncated. ``tool_length`` applies to tool calls and their results."""
    length = sa.case((message.c.role == "tool", tool_length), else_=text_length)
    query = sa.select(
        message.c.turn_id,
        message.c.role,
        message.c.created_at,
        sa.func.substr(message.c.content, 1, length).label("content"),
        sa.func.substr(message.c.tool_calls, 1, tool_length).label("calls"),
    ).where(sa.func.coalesce(message.c.tool_name, "") != "session_search")  # It only repeats other turns.
    for rows in _rows_by_turn(connection, query, turn_ids):
        yield [MessageStart(row.role, f"{row.content} {row.calls}".strip(), row.created_at) for row in rows]


def _rows_by_turn(
    connection: Connection, query: sa.Select[Any], turn_ids: Sequence[int]
) -> Iterator[list[Any]]:
    for batch in batches(turn_ids, _TURNS_AT_ONCE):
        found = defaultdict(list)
        for row in connection.execute(query.where(message.c.turn_id.in_(batch)).order_by(message.c.place)):
            found[row.turn_id].append(row)
        yield from (found[turn_id] for turn_id in batch)


def latest(
    connection: Connection, agent_id: int, owners: Collection[Owner], limit: int
) -> dict[int, tuple[str, str | None]]:
    """The newest turns that have ended, each with its conversation's name and DAG."""
    query = (
        sa.select(table.c.id, conversation.c.name, conversation.c.dag_id)
        .select_from(table.join(conversation))
        .where(owned_by(agent_id, owners), table.c.status != "running")
        .order_by(table.c.id.desc())
    )
    return {row.id: (row.name, row.dag_id) for row in connection.execute(query.limit(limit))}


def count_messages(connection: Connection, conversation_ids: Sequence[int]) -> dict[int, int]:
    query = sa.select(table.c.conversation_id, sa.func.count()).select_from(table.join(message))
    return {
        conversation_id: count
        for batch in batches(conversation_ids)
        for conversation_id, count in connection.execute(
            query.where(table.c.conversation_id.in_(batch)).group_by(table.c.conversation_id)
        )
    }


def page(connection: Connection, conversation_id: int, limit: int, offset: int) -> list[tuple[Turn, Message]]:
    query = (
        sa.select(*(column for column in table.c if column is not table.c.shown), message)
        .select_from(table.join(message))
        .where(table.c.conversation_id == conversation_id)
        .order_by(table.c.id, message.c.place)
    )
    return [(_turn(row), _message(row)) for row in connection.execute(query.limit(limit).offset(offset))]


def holding(connection: Connection, word: str, dag_id: str | None) -> list[int]:
    """The turns that contain this lower-case word. With ``dag_id``, only those that could see its notes."""
    texts = (message.c.content, message.c.tool_calls)
    where = sa.or_(*(sa.func.lower(text).contains(word, autoescape=True) for text in texts))
    if dag_id is not None:
        is_quoted_in_chat = table.c.author_task_id.is_(None) & (message.c.tool_name == "session_search")
        where &= (table.c.dag_id == dag_id) | is_quoted_in_chat
    return list(
        connection.scalars(sa.select(table.c.id).select_from(table.join(message)).where(where).distinct())
    )


def replace_message(connection: Connection, turn_id: int, place: int, said: Message) -> None:
    where = (message.c.turn_id == turn_id) & (message.c.place == place)
    connection.execute(message.update().where(where), _message_values(said))


def ids_of_dag(connection: Connection, dag_id: str) -> Sequence[int]:
    return connection.scalars(
        sa.select(table.c.id).where(table.c.dag_id == dag_id).order_by(table.c.id)
    ).all()


def set_dag(connection: Connection, turn_ids: Sequence[int], dag_id: str) -> None:
    connection.execute(table.update().where(table.c.id.in_(turn_ids)), {"dag_id": dag_id})
