"""
The ids with which a retry asks for the same prompt again, on an Airflow that has no task state store.

Only tries of the same task instance can read them. They are not exported, and go with their try's record.
"""

from __future__ import annotations

import json
from typing import Any

from airflow_agent_memory.core.errors import Forbidden, LimitExceeded
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.store import database, replay_state

_MAX_BYTES = 16_000


def get(caller: Caller) -> dict[str, Any]:
    task = _task(caller)
    with database.reading() as connection:
        return dict(json.loads(replay_state.latest(connection, task.author) or "{}"))


def save(caller: Caller, state: dict[str, Any]) -> None:
    task, text = _task(caller), json.dumps(state)
    if len(text) > _MAX_BYTES:
        raise LimitExceeded(f"A task's replay state may have {_MAX_BYTES:,} bytes. Use a shorter run_id.")
    with database.writing() as connection:
        replay_state.save(connection, task.ti_id, text)


def _task(caller: Caller) -> Task:
    if not isinstance(caller, Task):
        raise Forbidden("Only a task has replay state. To see what a try was told, read its run's record.")
    return caller
