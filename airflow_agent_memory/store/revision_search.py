"""Finds revisions by their action: the clears, undos and confirmations that came after some time."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, ScopeState, is_among, scope_of
from airflow_agent_memory.store.tables.notes import revision as table
from airflow_agent_memory.store.tables.notes import scope as scope_table


@dataclass(frozen=True, slots=True)
class FoundRevision:
    scope: Scope
    id: int
    created_at: datetime
    reason: str | None
    user: str | None


def of_scope(connection: Connection, state: ScopeState, action: str, since: datetime) -> list[FoundRevision]:
    """Oldest first."""
    return _fetch(connection, table.c.scope_id == state.id, action, since)


def of_partitions(connection: Connection, dag: Scope, action: str, since: datetime) -> list[FoundRevision]:
    """Oldest first."""
    return _fetch(connection, is_among([dag]) & (scope_table.c.partition_key > ""), action, since)


def _fetch(
    connection: Connection, place: sa.ColumnElement[bool], action: str, since: datetime
) -> list[FoundRevision]:
    query = (
        sa.select(table.c.id, table.c.created_at, table.c.reason, table.c.author_user, *SCOPE_COLUMNS)
        .join_from(table, scope_table)
        .where(place, table.c.action == action, table.c.created_at >= since)
        .order_by(table.c.created_at, table.c.id)
    )
    return [FoundRevision(scope_of(row), *row[:4]) for row in connection.execute(query)]
