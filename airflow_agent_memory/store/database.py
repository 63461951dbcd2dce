"""Connections to Airflow's database, with its exceptions translated into our errors."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache
from itertools import islice
from typing import Any, TypeAlias, TypeVar

import sqlalchemy as sa
from airflow import settings
from sqlalchemy import exc
from sqlalchemy.dialects import mysql, postgresql, sqlite
from sqlalchemy.orm import Session

from airflow_agent_memory.core.errors import InvalidInput, NotConfigured, Unavailable
from airflow_agent_memory.settings import lock_timeout, statement_timeout
from airflow_agent_memory.store import driver_errors, sqlite_locks, time_limits

Connection: TypeAlias = sa.Connection
T = TypeVar("T")

log = logging.getLogger(__name__)

#: Of Airflow's pool, which has 15 by default.
MAX_CONNECTIONS = 6
_COMMAND_LOCK_SECONDS = 60
_BATCH_SIZE = 500
_SHORT_LIST = 4

_connections = threading.BoundedSemaphore(MAX_CONNECTIONS)
_sqlite_writers = sqlite_locks.Writers()
_is_time_limited = ContextVar("agent_memory_is_time_limited", default=False)


@contextmanager
def time_limited() -> Iterator[None]:
    """Apply the API server's lock and statement time-outs in the block. A command may take longer."""
    token = _is_time_limited.set(True)
    try:
        yield
    finally:
        _is_time_limited.reset(token)


def reading() -> AbstractContextManager[Connection]:
    """A connection. Never open a second one, or call the auth manager, while holding it."""
    return _connected(limit_time=_is_time_limited.get())


@contextmanager
def writing() -> Iterator[Connection]:
    """One transaction, committed unless the block raises."""
    is_sqlite = settings.get_engine().dialect.name == "sqlite"
    turn = _sqlite_writers.turn(_lock_seconds()) if is_sqlite else nullcontext()
    with turn, _connected(limit_time=True, commit=True) as connection:
        if is_sqlite:
            # SQLite has no row locks, and a transaction that has read fails if it must wait to write.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        yield connection


def close_airflow_session() -> None:
    """Return any connection that Airflow's code, such as an auth manager, left open in this thread."""
    if settings.Session is not None:
        settings.Session.remove()


@contextmanager
def _connected(*, limit_time: bool, commit: bool = False) -> Iterator[Connection]:
    """Closing the connection rolls back what was not committed."""
    lock_seconds = _lock_seconds()
    if not _connections.acquire(timeout=lock_seconds):
        raise Unavailable("Memory is busy with other requests, and nothing was changed. Try again.")
    try:
        with _own_engine(settings.get_engine()).connect() as connection, ExitStack() as stack:
            if connection.dialect.name == "sqlite":
                stack.enter_context(sqlite_locks.closing_cursors(connection))
            if limit_time:
                statement_seconds = statement_timeout() if _is_time_limited.get() else 0
                stack.enter_context(
                    time_limits.applied(connection, lock_seconds, statement_seconds, writes=commit)
                )
            yield connection
            stack.close()  # First, so that no statement can fail after the commit.
            if commit:
                connection.commit()
    except exc.DataError:
        raise InvalidInput(
            "The database refused a value as too long or out of range. Send a smaller one."
        ) from None
    except (exc.OperationalError, exc.ProgrammingError, exc.InterfaceError, exc.TimeoutError) as error:
        raise _explain(error) from None
    finally:
        _connections.release()


@lru_cache(maxsize=1)
def _own_engine(airflows: sa.Engine) -> sa.Engine:
    """It shares Airflow's pool, but its listeners do not see Airflow's statements."""
    engine = airflows.execution_options()
    if engine.dialect.name == "sqlite":
        sa.event.listen(engine, "before_cursor_execute", sqlite_locks.track_cursor)
        sa.event.listen(engine, "before_cursor_execute", time_limits.start_clock)
    return engine


def _lock_seconds() -> int:
    return max(lock_timeout(), 1) if _is_time_limited.get() else _COMMAND_LOCK_SECONDS


def insert_if_absent(connection: Connection, table: sa.Table, *rows: Mapping[str, Any]) -> None:
    """Insert each row, unless one with the same unique key exists or is being inserted."""
    statement: sa.Insert
    if connection.dialect.name == "mysql":
        # INSERT IGNORE would take a shared lock, and two writers that then lock the row deadlock.
        column = next(iter(rows[0]))
        statement = mysql.insert(table).on_duplicate_key_update({column: table.c[column]})
    elif connection.dialect.name == "postgresql":
        statement = postgresql.insert(table).on_conflict_do_nothing()
        if len(rows) > 1:  # Without RETURNING, SQLAlchemy sends a statement for each row.
            statement = statement.returning(*table.primary_key)
    else:
        statement = sqlite.insert(table).on_conflict_do_nothing()
    connection.execute(statement, rows)


def insert_one(connection: Connection, table: sa.Table, values: Mapping[str, Any]) -> int:
    """Insert a row and return the id that the database gave it."""
    key = connection.execute(_insert_into(table), values).inserted_primary_key
    assert key is not None
    return int(key[0])


@cache
def _insert_into(table: sa.Table) -> sa.Insert:
    """SQLAlchemy finds its compiled form sooner for a statement that it has seen."""
    return table.insert()


def batches(values: Iterable[T], size: int = _BATCH_SIZE) -> Iterator[list[T]]:
    """Split values into lists, since every database limits the parameters of one statement."""
    remaining = iter(values)
    while batch := list(islice(remaining, size)):
        yield batch


class Lookup:
    """
    A query for the rows whose columns each have one of several values.

    SQLAlchemy rewrites a statement that takes a list for each call, so short lists have their own statements.
    """

    def __init__(self, query: sa.Select[Any], *columns: sa.ColumnElement[Any]) -> None:
        self._query, self._columns = query, columns
        self._statements: dict[int, sa.Select[Any]] = {}

    def __call__(self, connection: Connection, *lists: Sequence[Any]) -> Sequence[Any]:
        """``lists`` has the values for each column. They are equally long."""
        size = len(lists[0])
        if size > _SHORT_LIST:
            return connection.execute(self._among(lists)).all()
        if size not in self._statements:
            names: list[list[Any]] = [
                [sa.bindparam(f"v{n}_{at}") for at in range(size)] for n in range(len(lists))
            ]
            self._statements[size] = self._among(names)
        values = {f"v{n}_{at}": value for n, one in enumerate(lists) for at, value in enumerate(one)}
        return connection.execute(self._statements[size], values).all()

    def _among(self, lists: Sequence[Sequence[Any]]) -> sa.Select[Any]:
        return self._query.where(*(column.in_(one) for column, one in zip(self._columns, lists, strict=True)))


def _explain(error: exc.SQLAlchemyError) -> Unavailable:
    # The driver's own error, because SQLAlchemy's repeats the statement's parameters.
    log.warning("Agent memory could not use the database: %s", getattr(error, "orig", error))
    if known := driver_errors.recognise(getattr(error, "orig", None)):
        return known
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
