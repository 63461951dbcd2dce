"""
The queries that only export and import need.

A long history is written in many transactions under a *staging* name, which no list shows, and gets its
real name in the last one.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import sqlalchemy as sa

from airflow_agent_memory.core.importing.edits import digest
from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import database
from airflow_agent_memory.store.agents import STAGING_PREFIX
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.base import read_author
from airflow_agent_memory.store.tables.notes import entry, proposal, revision, task_try
from airflow_agent_memory.store.tables.workspace import agent as agent_table
from airflow_agent_memory.store.tries import Try

STAGING_DAG = ".agent_memory.import"
_ROWS_AT_ONCE = 2000
_OF_SINGLE_NOTES = ("remember", "replace", "edit", "forget", "approve", "confirm")


@contextmanager
def snapshot() -> Iterator[Connection]:
    """A connection that sees the database as it was at its first query. It keeps no writer waiting."""
    with database.reading() as connection:
        if connection.dialect.name == "sqlite":
            # Airflow puts SQLite in WAL mode, where a reader has a snapshot and blocks nobody.
            connection.exec_driver_sql("BEGIN")
        else:
            connection.rollback()
            connection.execution_options(isolation_level="REPEATABLE READ")
        yield connection


def tries_by_age(connection: Connection, dag_ids: Collection[str] | None) -> Iterator[Try]:
    """The tries of those DAGs, or of all. Only their ids are in memory together."""
    query = sa.select(task_try.c.ti_id).order_by(task_try.c.created_at, task_try.c.ti_id)
    if dag_ids is not None:
        query = query.where(task_try.c.author_dag_id.in_(dag_ids))
    for batch in batches(connection.scalars(query).all()):
        rows = {
            row.ti_id: row for row in connection.execute(task_try.select().where(task_try.c.ti_id.in_(batch)))
        }
        yield from (Try(ti_id, read_author(rows[ti_id]), rows[ti_id].created_at) for ti_id in batch)


def known_tries(connection: Connection, ti_ids: Collection[str]) -> set[str]:
    return set(connection.scalars(sa.select(task_try.c.ti_id).where(task_try.c.ti_id.in_(ti_ids))))


def staging_scope(real: Scope) -> Scope:
    return Scope(STAGING_DAG, digest(repr(real.names)))


def staging_agent(real: str) -> str:
    return STAGING_PREFIX + digest(real)


def staging_agents(connection: Connection) -> Sequence[str]:
    query = sa.select(agent_table.c.name).where(agent_table.c.name.startswith(STAGING_PREFIX))
    return connection.scalars(query).all()


def shrink_staged(connection: Connection, staged: ScopeState) -> bool:
    """Delete some rows of a locked staging scope. Returns False once it has none."""
    for key in (entry.c.version, revision.c.id):
        query = sa.select(key).where(key.table.c.scope_id == staged.id).limit(_ROWS_AT_ONCE)
        if found := connection.scalars(query).all():
            for batch in batches(found):
                connection.execute(key.table.delete().where(key.in_(batch)))
            return True
    return False


def hand_over_proposals(connection: Connection, source: ScopeState, target: ScopeState) -> None:
    connection.execute(proposal.update().where(proposal.c.scope_id == source.id), {"scope_id": target.id})


def is_outdated(connection: Connection, seen: ScopeState, now: ScopeState, only_appends: bool) -> bool:
    """
    Whether a change that was planned for ``seen`` has to be planned again.

    Single notes that were added at the end never matter. To a change that ``only_appends``, none do.
    """
    if (seen.id, seen.generation) != (now.id, now.generation):
        return True
    later = (revision.c.id > seen.revision) & (revision.c.scope_id + 0 == now.id)
    removed = (entry.c.scope_id == now.id) & entry.c.removed_revision.between(seen.revision + 1, NEVER - 1)
    added = (entry.c.added_revision > seen.revision) & (entry.c.scope_id + 0 == now.id)
    changes = [later & revision.c.action.not_in(_OF_SINGLE_NOTES), added & (entry.c.is_note == sa.false())]
    if not only_appends:
        changes += [removed, added & (entry.c.position <= seen.last_position)]
    return any(connection.scalar(sa.select(sa.literal(1)).where(one).limit(1)) for one in changes)
