"""The files that were imported into a scope from a folder. Changes need the scope's lock."""

from __future__ import annotations

import json
from collections.abc import Collection

from airflow_agent_memory.core.importing.edits import digest
from airflow_agent_memory.core.importing.folders import ImportedSource
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.sources import source as table


def of_scope(connection: Connection, state: ScopeState) -> list[ImportedSource]:
    rows = connection.execute(table.select().where(table.c.scope_id == state.id).order_by(table.c.item))
    return [ImportedSource(row.path, row.digest, tuple(map(tuple, json.loads(row.blocks)))) for row in rows]


def change(
    connection: Connection,
    state: ScopeState,
    old: Collection[ImportedSource],
    new: Collection[ImportedSource],
) -> None:
    """Store ``new`` in place of ``old``, writing only the rows that differ."""
    for batch in batches(digest(one.path) for one in set(old) - set(new)):
        connection.execute(table.delete().where(table.c.scope_id == state.id, table.c.item.in_(batch)))
    rows = (
        vars(one) | {"scope_id": state.id, "item": digest(one.path), "blocks": json.dumps(one.blocks)}
        for one in set(new) - set(old)
    )
    for some in batches(rows):
        connection.execute(table.insert(), some)
