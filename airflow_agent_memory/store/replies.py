"""The state of a chat reply, on its turn's row, where every replica of the API server can see it."""

from __future__ import annotations

from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.core.conversations.transcript import Reason, Status
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.tables.conversations import message, turn


def renew(connection: Connection, turn_id: int, until: datetime) -> None:
    connection.execute(turn.update().where(turn.c.id == turn_id), {"lease_until": until})


def ask_to_stop(connection: Connection, conversation_id: int, now: datetime) -> int:
    """Mark the replies that are being written, and return how many there are."""
    where = (turn.c.conversation_id == conversation_id) & (turn.c.lease_until > now)
    return connection.execute(turn.update().where(where), {"reason": "stopped"}).rowcount


def must_stop(connection: Connection, turn_id: int) -> bool:
    """Whether someone asked for that, or deleted the conversation."""
    row = connection.execute(sa.select(turn.c.reason).where(turn.c.id == turn_id)).first()
    return row is None or row.reason == "stopped"


def end(
    connection: Connection, turn_id: int, status: Status, reason: Reason | None, error: str | None
) -> None:
    values = {"status": status, "reason": reason, "error": error, "lease_until": None}
    connection.execute(turn.update().where(turn.c.id == turn_id), values)


def drop_unanswered_copy(connection: Connection, conversation_id: int, turn_id: int) -> None:
    """Delete the turn before this one, if it has the same request and never reached the model."""
    before = (turn.c.conversation_id == conversation_id) & (turn.c.id < turn_id)
    query = sa.select(turn.c.id, turn.c.reason).where(before).order_by(turn.c.id.desc()).limit(1)
    previous = connection.execute(query).first()
    if previous is None or previous.reason != "not_started":
        return
    requests = sa.select(message.c.content).where(message.c.turn_id.in_([previous.id, turn_id]))
    if len(set(connection.scalars(requests))) == 1:
        connection.execute(turn.delete().where(turn.c.id == previous.id))
