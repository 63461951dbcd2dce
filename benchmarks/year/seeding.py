"""Fill the database through the store, much sooner than requests could."""

from __future__ import annotations

import secrets
import uuid
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.entry import NEVER, Entry
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import database, entries, scopes, tries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.tables.base import author_values
from airflow_agent_memory.store.tables.notes import proposal, revision, task_try

START = datetime.now(UTC) - timedelta(days=365)
NOTES_IN_A_LOAD = 40
_PENDING_ONE_IN = 10


def fill(size: int) -> None:
    """``size`` tries, corrections and proposals, and a tenth as many keys, each in a DAG named for it."""
    with database.writing() as connection:
        _scope(connection, Scope("corrections"), notes=1, wordings=size)
        for number in range(size // 10):
            _scope(connection, Scope("keys", f"customer {number}"), notes=5)
        for dag_id in ("keys", "tries", "proposals"):
            _scope(connection, Scope(dag_id), notes=NOTES_IN_A_LOAD)
        _proposals(connection, size)
        _tries(connection, size)
    with database.writing() as connection:
        if connection.dialect.name == "postgresql":  # As autovacuum would have by now.
            connection.exec_driver_sql("ANALYZE")


def run_record_bytes(connection: Connection) -> int:
    """The size on disk of the tables of run records, with their indexes."""
    query = "SELECT pg_total_relation_size(:name)"
    if connection.dialect.name == "sqlite":
        query = "SELECT sum(pgsize) FROM dbstat JOIN sqlite_master USING (name) WHERE tbl_name = :name"
    names = ("agent_memory_try", "agent_memory_read", "agent_memory_last_read")
    return sum(connection.execute(sa.text(query), {"name": name}).scalar_one() for name in names)


def _scope(connection: Connection, scope: Scope, notes: int, wordings: int = 1) -> None:
    state = scopes.lock(connection, scope)
    same = {"scope_id": state.id, "action": "put", "author_user": "admin", "note_count": notes, "size": 0}
    times = [START + timedelta(seconds=number) for number in range(wordings)]
    connection.execute(revision.insert(), [same | {"created_at": time} for time in times])
    own = sa.select(revision.c.id).where(revision.c.scope_id == state.id).order_by(revision.c.id)
    ids = connection.scalars(own).all()
    note_ids = [secrets.token_hex(6) for _ in range(notes)]
    versions = [
        replace(
            Entry.new_note(f"Feed {place} is late by {added} minutes.", "", (place + 1) * 2**20),
            note_id=note_id,
            origin_revision=added,
            added_revision=added,
            removed_revision=removed,
        )
        for added, removed in zip(ids, [*ids[1:], NEVER], strict=True)
        for place, note_id in enumerate(note_ids)
    ]
    entries.restore(connection, state, versions)
    scopes.update(
        connection,
        state,
        revision=ids[-1],
        revision_count=wordings,
        note_count=notes,
        size=sum(entry.size for entry in versions[-notes:]),
        last_position=versions[-1].position,
        updated_at=times[-1],
    )


def _author(dag_id: str, number: int) -> Author:
    time = START + timedelta(minutes=number)
    run = {"dag_id": dag_id, "run_id": f"scheduled__{time.isoformat(timespec='seconds')}"}
    return Author(**run, task_id="triage_failures", map_index=-1, try_number=1, logical_date=time)


def _proposals(connection: Connection, count: int) -> None:
    same = {"scope_id": scopes.get(connection, Scope("proposals")).id, "action": "add", "pinned": False}
    rows = [
        same
        | author_values(_author("proposals", number))
        | {
            "id": secrets.token_hex(6),
            "digest": secrets.token_hex(16),
            "text": f"Table {number} needs a longer time-out.",
            "status": "approved" if number % _PENDING_ONE_IN else "pending",
            "repeats": 0,
            "created_at": START + timedelta(minutes=number),
            "decided_at": START + timedelta(minutes=number) if number % _PENDING_ONE_IN else None,
        }
        for number in range(count)
    ]
    connection.execute(proposal.insert(), rows)


def _tries(connection: Connection, count: int) -> None:
    state = scopes.get(connection, Scope("tries"))
    notes = [(entry.note_id, entry.version) for entry in entries.at(connection, state, state.revision)]
    rows, reads = [], []
    for number in range(count):
        ti_id, time = str(uuid.uuid4()), START + timedelta(minutes=number)
        own = {"ti_id": ti_id, "proof": secrets.token_hex(32), "writes": 0, "created_at": time}
        rows.append(own | author_values(_author("tries", number)))
        reads.append((ti_id, tries.Read("load", notes, 0, None, time, ["matched"] * len(notes))))
    connection.execute(task_try.insert(), rows)
    tries.add_reads(connection, reads)
