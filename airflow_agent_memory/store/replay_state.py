"""The JSON that a try leaves for its retries."""

from __future__ import annotations

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.tables.notes import task_try
from airflow_agent_memory.store.tries import is_same_task_instance


def latest(connection: Connection, author: Author) -> str | None:
    state = task_try.c.replay_state
    query = sa.select(state).where(is_same_task_instance(author), state.is_not(None))
    text: str | None = connection.scalar(query.order_by(task_try.c.created_at.desc()).limit(1))
    return text


def save(connection: Connection, ti_id: str, state: str) -> None:
    connection.execute(task_try.update().where(task_try.c.ti_id == ti_id), {"replay_state": state})
