"""Removing purged text from the evidence quotes of revisions and proposals."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.tables.base import evidence_values
from airflow_agent_memory.store.tables.notes import proposal, revision, scope


def drop_from_revisions(connection: Connection, ids: Iterable[int]) -> None:
    for batch in batches(ids):
        connection.execute(revision.update().where(revision.c.id.in_(batch)), evidence_values(None))


def rewrite(connection: Connection, dag_id: str | None, change: Callable[[str], str]) -> None:
    """Rewrite the quotes in that DAG's memory and from its tasks, or all quotes if it is None."""
    for table in (revision, proposal):
        query = sa.select(table.c.id).join(scope).where(table.c.evidence_quote.is_not(None))
        if dag_id is not None:
            query = query.where((scope.c.dag_id == dag_id) | (table.c.author_dag_id == dag_id))
        for batch in batches(connection.scalars(query).all()):
            quotes = sa.select(table.c.id, table.c.evidence_quote).where(table.c.id.in_(batch))
            for row_id, quote in connection.execute(quotes).all():
                if quote and (changed := change(quote)) != quote:
                    connection.execute(
                        table.update().where(table.c.id == row_id), {"evidence_quote": changed}
                    )
