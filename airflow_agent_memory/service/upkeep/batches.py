"""Long deletions as many short transactions, between which other writers have their turn."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from airflow_agent_memory.store import database
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.retention import RowSet

ROWS_AT_ONCE = 500

Lock = Callable[[Connection], object]


def drop(rows: RowSet, dry_run: bool, lock: Lock | None = None, keys: Sequence[Any] | None = None) -> int:
    """Delete the rows, or only those with ``keys``, each batch under ``lock``. Returns how many."""
    if keys is None:
        with database.reading() as connection:
            keys = rows.keys(connection)
    if dry_run:
        return len(keys)
    dropped = 0
    for batch in database.batches(keys, ROWS_AT_ONCE):
        with database.writing() as connection:
            if lock:
                lock(connection)
            dropped += rows.delete(connection, batch)
    return dropped
