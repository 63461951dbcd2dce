"""What erase does to scopes beyond rewriting a row. Changes need the scope's lock."""

from __future__ import annotations

from collections.abc import Collection

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.store import health, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.held import held_note
from airflow_agent_memory.store.tables.notes import entry, last_read, proposal, revision, scope
from airflow_agent_memory.store.tables.vectors import vector
from airflow_agent_memory.store.tables.workspace import agent

_ROWS_AT_ONCE = 500


def live_ids(connection: Connection, note_ids: Collection[str]) -> set[str]:
    query = sa.select(entry.c.note_id).where(entry.c.note_id.in_(note_ids), entry.c.removed_revision == NEVER)
    return set(connection.scalars(query))


def drop_vectors(connection: Connection, versions: Collection[int]) -> None:
    connection.execute(vector.delete().where(vector.c.version.in_(versions)))


def every_key(connection: Connection) -> set[str]:
    """Of DAGs' memories and of agents."""
    queries = (sa.select(table.c.partition_key).distinct() for table in (scope, agent, held_note))
    return {key for query in queries for key in connection.scalars(query) if key}


def with_key(connection: Connection, key: str) -> list[ScopeState]:
    query = sa.select(*scopes.SCOPE_COLUMNS).where(scope.c.partition_key == key).order_by(scope.c.dag_id)
    return [scopes.get(connection, scopes.scope_of(row)) for row in connection.execute(query).all()]


def count_proposals(connection: Connection, state: ScopeState) -> int:
    return connection.execute(sa.select(sa.func.count()).where(proposal.c.scope_id == state.id)).scalar_one()


def held_for_key(connection: Connection, key: str) -> dict[str, str]:
    """By the id of each held note, its DAG."""
    query = sa.select(held_note.c.id, held_note.c.dag_id).where(held_note.c.partition_key == key)
    return {row.id: row.dag_id for row in connection.execute(query)}


def drop_held(connection: Connection, key: str) -> None:
    connection.execute(held_note.delete().where(held_note.c.partition_key == key))


def shrink(connection: Connection, state: ScopeState) -> bool:
    """Delete some of a scope's rows, and leave it readable. False once the scope itself is deleted."""
    query = sa.select(*entry.c["version", "note_id", "is_note", "raw", "removed_revision"])
    if some := connection.execute(query.where(entry.c.scope_id == state.id).limit(_ROWS_AT_ONCE)).all():
        ids, live = {row.note_id for row in some}, [row for row in some if row.removed_revision == NEVER]
        health.drop_notes(connection, ids)
        connection.execute(last_read.delete().where(last_read.c.note_id.in_(ids)))
        connection.execute(entry.delete().where(entry.c.version.in_([row.version for row in some])))
        scopes.update(
            connection,
            state,
            note_count=state.note_count - sum(row.is_note for row in live),
            size=state.size - sum(len(row.raw.encode()) for row in live),
        )
        scopes.invalidate_indexes(connection, state)
        return True
    for table in (proposal, revision):
        ids_left = sa.select(table.c.id).where(table.c.scope_id == state.id).order_by(table.c.id)
        found = connection.scalars(ids_left.limit(_ROWS_AT_ONCE + 1)).all()
        connection.execute(table.delete().where(table.c.id.in_(found[:_ROWS_AT_ONCE])))
        if len(found) > _ROWS_AT_ONCE:
            return True
    connection.execute(scope.delete().where(scope.c.id == state.id))  # Its other rows cascade.
    return False
