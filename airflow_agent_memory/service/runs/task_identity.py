"""Authenticates a task by the secret that it sends. ``core.proof`` defines how that is hashed."""

from __future__ import annotations

from datetime import timedelta
from hmac import compare_digest
from uuid import UUID

from airflow_agent_memory import version_compat
from airflow_agent_memory.core import proof
from airflow_agent_memory.core.errors import NotAuthenticated
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Task
from airflow_agent_memory.store import airflow_tables, database, tries

_GRACE_MINUTES = 5
_NOT_PROVED = (
    "The task's proof of identity was not accepted. Check that the task calls the API server of its own "
    "Airflow ([agent_memory] api_url)."
)


def authenticate(ti_id: str, secret: str) -> Task:
    try:
        uuid = UUID(ti_id)
    except ValueError:
        raise NotAuthenticated(_NOT_PROVED) from None
    ti_id = str(uuid)
    with database.reading() as connection:
        current = airflow_tables.task_try(connection, uuid)
    digest = proof.digest(ti_id, secret)
    is_known = current is not None and compare_digest(current.enrolled_proof or "", digest)
    if current is None or not (
        is_known or version_compat.has_proof(current.row, proof.state_key(ti_id, secret))
    ):
        raise NotAuthenticated(_NOT_PROVED)

    now = clock.now()
    stopped_just_now = current.stopped_at and now - current.stopped_at <= timedelta(minutes=_GRACE_MINUTES)
    if not (current.is_running or stopped_just_now):
        raise NotAuthenticated(
            f"A task can use memory only while it runs and for {_GRACE_MINUTES} minutes after, and this one "
            "is past that. Clear the task to run it again, or use the hook with a connection."
        )
    if not is_known:
        # The published hash may be gone before the try's callbacks run, so we keep it ourselves.
        with database.writing() as connection:
            tries.enrol(connection, tries.Try(ti_id, current.author, now), digest)
    return Task(ti_id, current.author)


def enrol(ti_id: str, secret: str) -> None:
    """Accept a secret that the try has not published. For ``temporary_memory``; no route may call it."""
    with database.writing() as connection:
        current = airflow_tables.task_try(connection, UUID(ti_id))
        assert current is not None
        tries.enrol(connection, tries.Try(ti_id, current.author, clock.now()), proof.digest(ti_id, secret))
