"""Connections to Airflow's database, with its exceptions translated into our errors."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa
from airflow import settings
from sqlalchemy import exc
from sqlalchemy.dialects import mysql, postgresql, sqlite
from sqlalchemy.orm import Session

from airflow_agent_memory.core.errors import InvalidInput, NotConfigured, Unavailable

Connection: TypeAlias = sa.Connection
T = TypeVar("T")

log = logging.getLogger(__name__)

_WAIT_SECONDS = 25
_BATCH_SIZE = 500
# Writers queue here, not in the database, so they cannot take up the pool that Airflow needs too.
_SQLITE_WRITERS = threading.Semaphore(1)
_SERVER_WRITERS = threading.Semaphore(5)


@contextmanager
def reading() -> Iterator[Connection]:
    """A connection. Never open a second one, or call the auth manager, while holding it."""
    try:
        with settings.get_engine().connect() as connection:
            yield connection
    except exc.DataError:
        raise InvalidInput(
            "The database refused a value as too long or out of range. Send a smaller one."
        ) from None
    except (exc.OperationalError, exc.ProgrammingError, exc.InterfaceError, exc.TimeoutError) as error:
        raise _explain(error) from None


@contextmanager
def writing() -> Iterator[Connection]:
    """One transaction, committed unless the block raises."""
    is_sqlite = settings.get_engine().dialect.name == "sqlite"
    writers = _SQLITE_WRITERS if is_sqlite else _SERVER_WRITERS
    if not writers.acquire(timeout=_WAIT_SECONDS):
        raise Unavailable("Memory is busy with other changes, and nothing was changed. Try again.")
    try:
        with reading() as connection, connection.begin():
            if is_sqlite:
                _lock_sqlite(connection)
            yield connection
    finally:
        writers.release()


def _lock_sqlite(connection: Connection) -> None:
    # SQLite has no row locks, and a transaction that starts by reading fails if it must wait to write.
    usual_wait = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
    connection.exec_driver_sql(f"PRAGMA busy_timeout = {_WAIT_SECONDS * 1000}")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    finally:
        if not connection.invalidated:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {usual_wait}")


def insert_if_absent(connection: Connection, table: sa.Table, values: Mapping[str, Any]) -> None:
    """Insert a row, unless one with the same unique key exists or is being inserted."""
    statement: sa.Insert
    if connection.dialect.name == "mysql":
        # INSERT IGNORE would take a shared lock, and two writers that then lock the row deadlock.
        column = next(iter(values))
        statement = mysql.insert(table).on_duplicate_key_update({column: table.c[column]})
    elif connection.dialect.name == "postgresql":
        statement = postgresql.insert(table).on_conflict_do_nothing()
    else:
        statement = sqlite.insert(table).on_conflict_do_nothing()
    connection.execute(statement, values)


def insert_one(connection: Connection, table: sa.Table, values: Mapping[str, Any]) -> int:
    """Insert a row and return the id that the database gave it."""
    key = connection.execute(table.insert(), values).inserted_primary_key
    assert key is not None
    return int(key[0])


def batches(values: Iterable[T], size: int = _BATCH_SIZE) -> Iterator[list[T]]:
    """Split values into lists, since every database limits the parameters of one statement."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


def _explain(error: exc.SQLAlchemyError) -> Unavailable:
    # The driver's own error, because SQLAlchemy's repeats the statement's parameters.
    log.warning("Agent memory could not use the database: %s", getattr(error, "orig", error))
    if not isinstance(error, exc.TimeoutError) and _lacks_migration():
        return NotConfigured("The agent memory tables are missing or out of date. Run `airflow db migrate`.")
    return Unavailable(
        "Airflow's database did not answer. Try again; if it lasts, the API server's log has the cause."
    )


def _lacks_migration() -> bool:
    from airflow_agent_memory.store.manager import AgentMemoryDBManager

    try:
        with Session(settings.get_engine()) as session:
            present = sa.inspect(session.connection()).get_table_names(AgentMemoryDBManager.metadata.schema)
            missing = {table.name for table in AgentMemoryDBManager.metadata.sorted_tables} - set(present)
            return bool(missing) or not AgentMemoryDBManager(session).check_migration()
    except exc.SQLAlchemyError:
        return False
