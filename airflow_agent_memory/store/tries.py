"""The tries of tasks that used memory, and the notes that each was given."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain, repeat
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.prompt import Placement, Reason
from airflow_agent_memory.store import last_reads, packed_notes
from airflow_agent_memory.store.database import Connection, batches, insert_if_absent, insert_one
from airflow_agent_memory.store.entries import NOTE_COLUMNS
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, scope_of
from airflow_agent_memory.store.tables.base import author_values, read_author
from airflow_agent_memory.store.tables.notes import entry, read, scope, task_try

ReadKind = Literal["load", "recall"]


@dataclass(frozen=True, slots=True)
class Try:
    ti_id: str
    author: Author
    created_at: datetime


@dataclass(frozen=True, slots=True)
class Read:
    """
    One prompt block or one search.

    :param notes: (note id, version) in the order given. Ids are not stored, so a purged note's is "".
    :param reasons: One for each note, or empty if they are unknown.
    :param placements: One for each note, or empty if all were shown plainly.
    """

    kind: ReadKind
    notes: Sequence[tuple[str, int]]
    left_out: int
    as_of: datetime | None
    created_at: datetime
    reasons: Sequence[Reason | None] = ()
    placements: Sequence[Placement] = ()


_BY_ID = sa.select(task_try).where(task_try.c.ti_id == sa.bindparam("ti_id"))
_NOTE_IDS = sa.select(entry.c.version, entry.c.note_id).where(
    entry.c.version.in_(sa.bindparam("versions", expanding=True))
)


def _try(row: Any) -> Try:
    return Try(row.ti_id, read_author(row), row.created_at)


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


def add_read(connection: Connection, ti_id: str, record: Read) -> int:
    """Call it once in a transaction, as its last step."""
    read_id = insert_one(connection, read, _read_values(ti_id, record))
    last_reads.mark(connection, {note_id for note_id, _ in record.notes}, record.created_at)
    return read_id


def add_reads(connection: Connection, records: Sequence[tuple[str, Read]]) -> None:
    """Add imported (try id, read) pairs. They also say when their notes were used."""
    if records:
        connection.execute(read.insert(), [_read_values(*pair) for pair in records])
        _advance_last_reads(connection, (record for _, record in records))


def _read_values(ti_id: str, record: Read) -> dict[str, Any]:
    values = {name: getattr(record, name) for name in ("kind", "left_out", "as_of", "created_at")}
    packed = packed_notes.pack([version for _, version in record.notes], record.reasons, record.placements)
    return values | {"ti_id": ti_id, "notes": packed}


def _advance_last_reads(connection: Connection, records: Iterable[Read]) -> None:
    in_order = sorted(records, key=lambda record: record.created_at)
    times = {note_id: one.created_at for one in in_order for note_id, _ in one.notes if note_id}
    last_reads.advance(connection, times)
    used = {
        note_id: one.created_at
        for one in in_order
        for (note_id, _), reason in zip(one.notes, chain(one.reasons, repeat(None)), strict=False)
        if note_id and reason != "filler"
    }
    last_reads.uses.advance(connection, used)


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
    unpacked = [packed_notes.unpack(row.notes) for row in rows]
    ids = {
        version: note_id
        for batch in batches({version for versions, _, _ in unpacked for version in versions})
        for version, note_id in connection.execute(_NOTE_IDS, {"versions": batch})
    }
    reads = []
    for row, (versions, reasons, placements) in zip(rows, unpacked, strict=True):
        notes = [(ids.get(version, ""), version) for version in versions]
        reads.append(Read(row.kind, notes, row.left_out, row.as_of, row.created_at, reasons, placements))
    return reads


def notes_read(connection: Connection, reads: Sequence[Read]) -> dict[int, NoteVersion]:
    """The notes of those reads by version, as they were when read. Purged ones are absent."""
    query = sa.select(*NOTE_COLUMNS, *SCOPE_COLUMNS).join_from(entry, scope)
    return {
        row.version: NoteVersion(row.note_id, row.version, scope_of(row), *row[2 : len(NOTE_COLUMNS)])
        for batch in batches({version for record in reads for _, version in record.notes})
        for row in connection.execute(query.where(entry.c.version.in_(batch)))
    }


def versions_given(connection: Connection, since: datetime, after: int, limit: int) -> dict[int, list[int]]:
    """The versions in each of the next reads, by read id. Empty if its try began before ``since``."""
    began = sa.select(task_try.c.created_at).where(task_try.c.ti_id == read.c.ti_id).scalar_subquery()
    query = (
        sa.select(read.c.id, read.c.notes, began).where(read.c.id > after).order_by(read.c.id).limit(limit)
    )
    return {
        read_id: packed_notes.versions(notes) if at and at >= since else []
        for read_id, notes, at in connection.execute(query)
    }
