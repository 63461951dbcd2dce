"""Finds the tries that were given a scope's notes. Run records are packed, so this scans the latest."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.base import read_author
from airflow_agent_memory.store.tables.notes import entry, read, task_try
from airflow_agent_memory.store.tries import ReadKind, Try


@dataclass(frozen=True, slots=True)
class PackedRead:
    ti_id: str
    kind: ReadKind
    created_at: datetime
    #: For ``packed_notes``.
    notes: bytes | None


def latest_tries(connection: Connection, dag_id: str | None, limit: int) -> list[Try]:
    """Newest first: those of one DAG, or of all."""
    query = sa.select(*(column for column in task_try.c if column.name != "replay_state"))
    if dag_id is None:
        # Tries have no index by time, and reads have their ids in that order.
        recent = sa.select(read.c.ti_id).order_by(read.c.id.desc()).limit(limit).subquery()
        ids = sa.select(recent.c.ti_id).distinct().subquery()
        query = query.join_from(ids, task_try, task_try.c.ti_id == ids.c.ti_id)
    else:
        query = query.where(task_try.c.author_dag_id == dag_id)
    rows = connection.execute(query.order_by(task_try.c.created_at.desc()).limit(limit))
    return [Try(row.ti_id, read_author(row), row.created_at) for row in rows]


def reads_of(connection: Connection, ti_ids: Iterable[str]) -> Iterator[PackedRead]:
    """The reads of each try in their order."""
    query = sa.select(*read.c["ti_id", "kind", "created_at", "notes"]).order_by(read.c.id)
    for batch in batches(ti_ids, 100):
        yield from (
            PackedRead(*row) for row in connection.execute(query.where(read.c.ti_id.in_(batch))).all()
        )


def wordings(
    connection: Connection, state: ScopeState, versions: Iterable[int]
) -> dict[int, tuple[str, int]]:
    """For those versions that are the scope's: the note's id, and the revision that wrote its text."""
    query = sa.select(*entry.c["version", "note_id", "origin_revision"]).where(
        entry.c.scope_id + 0 == state.id
    )
    return {
        version: (note_id, origin)
        for batch in batches(versions)
        for version, note_id, origin in connection.execute(query.where(entry.c.version.in_(batch)))
    }


def has_older(connection: Connection, dag_id: str | None, limit: int) -> bool:
    """Whether :func:`latest_tries` leaves any out."""
    query = (
        sa.select(read.c.id)
        if dag_id is None
        else sa.select(task_try.c.ti_id).filter_by(author_dag_id=dag_id)
    )
    return connection.scalar(query.offset(limit).limit(1)) is not None
