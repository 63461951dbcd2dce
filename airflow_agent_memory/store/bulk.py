"""
Fast reads and inserts of many rows.

On SQLite an insert holds the only write lock, for which Airflow waits just five seconds.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import sqlalchemy as sa
from sqlalchemy import exc

from airflow_agent_memory.store.database import Connection, batches

_ROWS_AT_ONCE = 2000
_SQLITE_CACHE_KB = 32 * 1024


def read(connection: Connection, query: sa.Select[Any]) -> list[Any]:
    """
    The rows as the driver gives them: plain tuples, in which a time may be text and a boolean 0 or 1.

    Making SQLAlchemy's rows would take up to as long again.
    """
    rows: list[Any] = []
    with connection.execute(query) as result:
        try:
            while part := result.cursor.fetchmany(_ROWS_AT_ONCE):
                rows += part
        except sqlite3.OperationalError as error:  # The other drivers have all rows before the first fetch.
            raise exc.OperationalError(None, None, error) from error
    return rows


@contextmanager
def room_for(connection: Connection, rows: int) -> Iterator[None]:
    """Enlarge SQLite's page cache meanwhile: the default 2 MB cannot hold the index pages of many rows."""
    if connection.dialect.name != "sqlite" or rows < _ROWS_AT_ONCE:
        yield
        return
    usual = connection.exec_driver_sql("PRAGMA cache_size").scalar_one()
    connection.exec_driver_sql(f"PRAGMA cache_size = -{_SQLITE_CACHE_KB}")
    try:
        yield
    finally:
        if not connection.invalidated:
            connection.exec_driver_sql(f"PRAGMA cache_size = {usual}")


def insert(
    connection: Connection, table: sa.Table, names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    """Insert rows in their order. Each has a value for each of ``names``."""
    if connection.dialect.name == "sqlite":
        _insert_into_sqlite(connection, table, names, rows)
        return
    for batch in batches(rows, _ROWS_AT_ONCE):
        connection.execute(table.insert(), [dict(zip(names, row, strict=True)) for row in batch])


def _insert_into_sqlite(
    connection: Connection, table: sa.Table, names: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    # With a statement for each row, the driver would queue for the GIL behind other requests each time.
    dialect, driver = connection.dialect, connection.connection.driver_connection
    assert driver is not None
    most = min(_ROWS_AT_ONCE, driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(names))
    quoting = dialect.identifier_preparer
    head = f"INSERT INTO {quoting.format_table(table)} ({', '.join(map(quoting.quote, names))}) VALUES "
    marks = f"({', '.join('?' * len(names))})"
    converters = [table.c[name].type.dialect_impl(dialect).bind_processor(dialect) for name in names]
    for batch in batches(rows, most):
        values = list(chain.from_iterable(batch))
        for column, convert in enumerate(converters):
            if convert:
                values[column :: len(names)] = map(convert, values[column :: len(names)])
        connection.exec_driver_sql(head + ", ".join([marks] * len(batch)), tuple(values))
