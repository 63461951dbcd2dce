"""
Lock and statement time-outs on each database.

The connections are Airflow's, perhaps through PgBouncer, so no setting may outlast our use of one.
"""

from __future__ import annotations

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

import sqlalchemy as sa

_POSTGRES = "SELECT set_config('lock_timeout', '{:d}s', true), set_config('statement_timeout', '{:d}s', true)"
_MYSQL_VARIABLES = ("innodb_lock_wait_timeout", "lock_wait_timeout", "max_execution_time")
_SQLITE_STEPS_PER_CHECK = 1_000_000
_STARTED = "agent_memory_statement_started"


def applied(
    connection: sa.Connection, lock_seconds: int, statement_seconds: int, *, writes: bool
) -> AbstractContextManager[None]:
    """Limit the connection's waits and statements for the block. With 0, statements have no limit."""
    if connection.dialect.name == "sqlite" and not writes:
        # Airflow puts SQLite in WAL mode, where a reader waits for no writer and so needs no lock limit.
        return _sqlite_statements(connection, statement_seconds)
    apply = {"postgresql": _postgres, "mysql": _mysql, "sqlite": _sqlite}[connection.dialect.name]
    return apply(connection, lock_seconds, statement_seconds)


def start_clock(connection: sa.Connection, *_: Any) -> None:
    """The ``before_cursor_execute`` listener that SQLite's limit needs."""
    connection.info[_STARTED] = time.monotonic()


@contextmanager
def _postgres(connection: sa.Connection, lock_seconds: int, statement_seconds: int) -> Iterator[None]:
    # These end with the transaction.
    connection.exec_driver_sql(_POSTGRES.format(lock_seconds, statement_seconds)).close()
    yield


@contextmanager
def _mysql(connection: sa.Connection, lock_seconds: int, statement_seconds: int) -> Iterator[None]:
    """MySQL can limit only the statements that read."""
    assignment = "SET " + ", ".join(f"SESSION {name} = %s" for name in _MYSQL_VARIABLES)
    usual = connection.exec_driver_sql("SELECT " + ", ".join(f"@@{name}" for name in _MYSQL_VARIABLES)).one()
    try:
        connection.exec_driver_sql(assignment, (lock_seconds, lock_seconds, statement_seconds * 1000))
        yield
    finally:
        if not connection.invalidated:
            connection.exec_driver_sql(assignment, tuple(usual))


@contextmanager
def _sqlite(connection: sa.Connection, lock_seconds: int, statement_seconds: int) -> Iterator[None]:
    driver = cast(sqlite3.Connection, connection.connection.driver_connection)
    [(usual_wait,)] = driver.execute("PRAGMA busy_timeout")
    try:
        driver.execute(f"PRAGMA busy_timeout = {lock_seconds * 1000}").close()
        with _sqlite_statements(connection, statement_seconds):
            yield
    finally:
        if not connection.invalidated:
            driver.execute(f"PRAGMA busy_timeout = {usual_wait}").close()


@contextmanager
def _sqlite_statements(connection: sa.Connection, seconds: int) -> Iterator[None]:
    driver = cast(sqlite3.Connection, connection.connection.driver_connection)
    info = connection.info
    try:
        if seconds:
            start_clock(connection)
            driver.set_progress_handler(
                lambda: time.monotonic() - info[_STARTED] > seconds, _SQLITE_STEPS_PER_CHECK
            )
        yield
    finally:
        if not connection.invalidated:
            driver.set_progress_handler(None, 0)
