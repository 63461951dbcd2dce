"""The tries of tasks that used memory, and the notes that each was given."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.note import Note
from airflow_agent_memory.store.database import Connection, batches, insert_if_absent, insert_one
from airflow_agent_memory.store.entries import NOTE_COLUMNS
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, scope_of
from airflow_agent_memory.store.tables.base import author_values, read_author
from airflow_agent_memory.store.tables.notes import entry, read, read_note, scope, task_try

ReadKind = Literal["load", "recall"]


@dataclass(frozen=True, slots=True)
class Try:
    ti_id: str
    author: Author
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Read:
    """One prompt block or one search. ``notes`` are (note id, version), in the order given."""

    kind: ReadKind
    notes: Sequence[tuple[str, int]]
    left_out: int
    as_of: datetime | None
    created_at: datetime


_BY_ID = sa.select(task_try).where(task_try.c.ti_id == sa.bindparam("ti_id"))


def _try(row: Any) -> Try:
    return Try(row.ti_id, read_author(row), row.created_at)


def get_with_proof(connection: Connection, ti_id: str) -> tuple[Try, str] | None:
    row = connection.execute(_BY_ID, {"ti_id": ti_id}).first()
    return (_try(row), row.proof) if row else None


def enrol(connection: Connection, attempt: Try, proof: str) -> None:
    values = {"ti_id": attempt.ti_id, "proof": proof, "writes": 0, "created_at": attempt.created_at}
    insert_if_absent(connection, task_try, values | author_values(attempt.author))
    # A task that resumes after a deferral is the same try with a new secret.
    connection.execute(task_try.update().where(task_try.c.ti_id == attempt.ti_id), {"proof": proof})


def lock(connection: Connection, ti_id: str) -> None:
    """Lock the try's row until the transaction ends. Lock no scope or agent after it."""
    connection.execute(_BY_ID.with_for_update(key_share=True), {"ti_id": ti_id})


def count_write(connection: Connection, ti_id: str, most: int) -> bool:
    """Count one write, or return False if the try has reached its limit."""
    update = task_try.update().where(task_try.c.ti_id == ti_id, task_try.c.writes < most)
    return connection.execute(update.values(writes=task_try.c.writes + 1)).rowcount == 1


def of_run(connection: Connection, dag_id: str, run_id: str) -> list[Try]:
    query = sa.select(task_try).where(task_try.c.author_dag_id == dag_id, task_try.c.author_run_id == run_id)
    return [_try(row) for row in connection.execute(query.order_by(task_try.c.created_at))]


def all_tries(connection: Connection) -> list[Try]:
    return [_try(row) for row in connection.execute(sa.select(task_try).order_by(task_try.c.created_at))]


def add_read(connection: Connection, ti_id: str, record: Read) -> int:
    values = {name: getattr(record, name) for name in ("kind", "left_out", "as_of", "created_at")}
    read_id = insert_one(connection, read, values | {"ti_id": ti_id})
    rows = [
        {"read_id": read_id, "place": place, "note_id": note_id, "version": version}
        for place, (note_id, version) in enumerate(record.notes)
    ]
    if rows:
        connection.execute(read_note.insert(), rows)
    return read_id


def reads_of(connection: Connection, ti_id: str) -> list[Read]:
    return _reads(connection, read.c.ti_id == ti_id)


def is_same_task_instance(author: Author) -> sa.ColumnElement[bool]:
    names = ("dag_id", "run_id", "task_id", "map_index")
    return sa.and_(*(task_try.c[f"author_{name}"] == getattr(author, name) for name in names))


def earlier_load(connection: Connection, read_id: int, author: Author) -> Read | None:
    """That load, if it was made by any try of the same task instance."""
    same_task = sa.select(task_try.c.ti_id).where(is_same_task_instance(author))
    where = (read.c.id == read_id) & (read.c.kind == "load") & read.c.ti_id.in_(same_task)
    return next(iter(_reads(connection, where)), None)


def _reads(connection: Connection, where: sa.ColumnElement[bool]) -> list[Read]:
    rows = connection.execute(sa.select(read).where(where).order_by(read.c.id)).all()
    notes = defaultdict(list)
    for row in connection.execute(sa.select(read_note).join(read).where(where).order_by(read_note.c.place)):
        notes[row.read_id].append((row.note_id, row.version))
    return [Read(row.kind, notes[row.id], row.left_out, row.as_of, row.created_at) for row in rows]


def notes_read(connection: Connection, reads: Sequence[Read]) -> dict[int, Note]:
    """The notes of those reads by version, as they were when read. Purged ones are absent."""
    query = sa.select(*NOTE_COLUMNS, *SCOPE_COLUMNS).join_from(entry, scope)
    return {
        row.version: Note(row.note_id, row.version, scope_of(row), *row[2 : len(NOTE_COLUMNS)])
        for batch in batches({version for record in reads for _, version in record.notes})
        for row in connection.execute(query.where(entry.c.version.in_(batch)))
    }


def last_read_times(connection: Connection, note_ids: Sequence[str]) -> dict[str, datetime]:
    times: dict[str, datetime] = {}
    for batch in batches(note_ids):
        latest = (
            sa.select(read_note.c.note_id, sa.func.max(read_note.c.read_id).label("read_id"))
            .where(read_note.c.note_id.in_(batch))
            .group_by(read_note.c.note_id)
            .subquery()
        )
        query = sa.select(latest.c.note_id, read.c.created_at).join(read, read.c.id == latest.c.read_id)
        times.update((row.note_id, row.created_at) for row in connection.execute(query))
    return times
