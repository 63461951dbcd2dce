"""Changes to notes and files that wait for their task to succeed. Changes to files need the agent's lock."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.notes.note import Evidence
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import agents, chunks, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import Action
from airflow_agent_memory.store.tables.base import evidence_values, read_evidence
from airflow_agent_memory.store.tables.held import held_file, held_note
from airflow_agent_memory.store.tables.workspace import agent as agent_table

#: What a run did to a file, with the arguments of an edit or of SQL.
Step = tuple[Action, dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Holder:
    """A task try. It owns its own held changes, and earlier tries' whose hold id is in ``holds``."""

    author: Author
    holds: Collection[str]


@dataclass(frozen=True, slots=True)
class HeldNote:
    id: str
    scope: Scope
    #: ``none`` is a note that the run added and then forgot. It is kept to answer a repeat of that call.
    action: Literal["add", "replace", "forget", "none"]
    text: str
    created_at: datetime
    review: bool
    note_id: str | None = None
    old_text: str | None = None
    pinned: bool = False
    expires_at: datetime | None = None
    evidence: Evidence | None = None


@dataclass(frozen=True, slots=True)
class HeldFile:
    id: str
    agent_id: int
    agent: str
    path: str
    #: The file's digest before the run changed it, and after. None where there is no file.
    base: str | None
    digest: str | None
    size: int
    is_text: bool
    summary: str | None
    #: What the run did, starting at its last whole-file write or deletion if there was one.
    steps: list[Step]
    #: Whether the run replaced the file without having read it, so that changes by others do not matter.
    overwrites: bool
    review: bool
    created_at: datetime
    key: str | None


_NOTE_COLUMNS = [field.name for field in fields(HeldNote) if field.name in held_note.c]
_FILE_COLUMNS = [field.name for field in fields(HeldFile) if field.name not in ("agent", "key", "steps")]


def notes(connection: Connection, holder: Holder) -> list[HeldNote]:
    """Oldest first."""
    return _notes(connection, _owned(held_note, holder))


def notes_around(connection: Connection, dag_id: str | None) -> list[HeldNote]:
    """The notes held by tasks of that DAG or for its memory. All of them if it is None."""
    is_around = (held_note.c.author_dag_id == dag_id) | (held_note.c.dag_id == dag_id)
    return _notes(connection, sa.true() if dag_id is None else is_around)


def add_note(connection: Connection, author: Author, hold: str, note: HeldNote) -> None:
    where = {"author_dag_id": author.dag_id, **scopes.column_values(note.scope)}
    connection.execute(held_note.insert(), _note_values(note) | _owner_values(author, hold) | where)


def update_note(connection: Connection, note: HeldNote) -> None:
    connection.execute(held_note.update().where(held_note.c.id == note.id), _note_values(note))


def delete_note(connection: Connection, note: HeldNote) -> None:
    connection.execute(held_note.delete().where(held_note.c.id == note.id))


def files(connection: Connection, holder: Holder) -> list[HeldFile]:
    """Oldest first."""
    return _files(connection, _owned(held_file, holder))


def content(connection: Connection, file: HeldFile) -> bytes:
    return chunks.get(connection, file.agent_id, file.id, 0)


def put_file(connection: Connection, author: Author, hold: str, file: HeldFile, data: bytes) -> None:
    values = {name: getattr(file, name) for name in _FILE_COLUMNS} | {"steps": json.dumps(file.steps)}
    if not connection.execute(held_file.update().where(held_file.c.id == file.id), values).rowcount:
        connection.execute(held_file.insert(), values | _owner_values(author, hold))
    chunks.drop_owner(connection, file.agent_id, file.id)
    chunks.put(connection, file.agent_id, file.id, 0, data)


def delete_file(connection: Connection, file: HeldFile) -> None:
    connection.execute(held_file.delete().where(held_file.c.id == file.id))
    chunks.drop_owner(connection, file.agent_id, file.id)


def of_task_instance(
    connection: Connection, author: Author, except_holds: Collection[str] = ()
) -> tuple[list[HeldNote], list[HeldFile]]:
    """The changes held by this try and by earlier tries of the same task instance."""

    def where(table: sa.Table) -> sa.ColumnElement[bool]:
        return _up_to_try(table, author) & table.c.hold.not_in([_hash(hold) for hold in except_holds])

    return _notes(connection, where(held_note)), _files(connection, where(held_file))


def older_than(connection: Connection, before: datetime) -> tuple[list[HeldNote], list[HeldFile]]:
    return (
        _notes(connection, held_note.c.created_at < before),
        _files(connection, held_file.c.created_at < before),
    )


def _notes(connection: Connection, where: sa.ColumnElement[bool]) -> list[HeldNote]:
    return [
        HeldNote(
            scope=scopes.scope_of(row),
            evidence=read_evidence(row),
            **{name: getattr(row, name) for name in _NOTE_COLUMNS},
        )
        for row in connection.execute(sa.select(held_note).where(where).order_by(held_note.c.place))
    ]


def _files(connection: Connection, where: sa.ColumnElement[bool]) -> list[HeldFile]:
    query = sa.select(held_file, *agents.NAME_COLUMNS).join(agent_table).order_by(held_file.c.place)
    return [
        HeldFile(
            agent=row.name,
            key=row.partition_key,
            steps=[(action, arguments) for action, arguments in json.loads(row.steps)],
            **{name: getattr(row, name) for name in _FILE_COLUMNS},
        )
        for row in connection.execute(query.where(where))
    ]


def _note_values(note: HeldNote) -> dict[str, Any]:
    return {name: getattr(note, name) for name in _NOTE_COLUMNS} | evidence_values(note.evidence)


def _owner_values(author: Author, hold: str) -> dict[str, Any]:
    return {"task_instance": _task_instance(author), "try_number": author.try_number, "hold": _hash(hold)}


def _up_to_try(table: sa.Table, author: Author) -> sa.ColumnElement[bool]:
    return (table.c.task_instance == _task_instance(author)) & (table.c.try_number <= author.try_number)


def _owned(table: sa.Table, holder: Holder) -> sa.ColumnElement[bool]:
    is_named = table.c.hold.in_([_hash(hold) for hold in holder.holds])
    return _up_to_try(table, holder.author) & ((table.c.try_number == holder.author.try_number) | is_named)


def _task_instance(author: Author) -> str:
    return _hash([author.dag_id, author.run_id, author.task_id, author.map_index])


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
