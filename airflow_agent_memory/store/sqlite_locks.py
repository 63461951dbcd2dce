"""SQLite has one write lock for all of Airflow. These keep us from holding it at Airflow's expense."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakSet

import sqlalchemy as sa
from sqlalchemy.pool import ConnectionPoolEntry

from airflow_agent_memory.store import driver_errors

# SQLite has no queue: a writer that finds the lock taken tries again every 0.1 s. Back-to-back transactions
# would starve it, so after each burst of writing we leave a gap that one of its tries must fall in.
_BURST_SECONDS = 0.3
GAP_SECONDS = 0.12
_CURSORS = "agent_memory_cursors"


class Writers:
    """Lets this process's writers take turns, with gaps for other writers."""

    def __init__(self) -> None:
        self._turn = threading.Semaphore()
        self._seconds_since_gap = 0.0
        self._last_ended = 0.0

    @contextmanager
    def turn(self, timeout: float) -> Iterator[None]:
        if not self._turn.acquire(timeout=timeout):
            raise driver_errors.locked()
        started = time.monotonic()
        try:
            rest_of_gap = GAP_SECONDS - (started - self._last_ended)
            if rest_of_gap <= 0 or self._seconds_since_gap >= _BURST_SECONDS:
                time.sleep(max(rest_of_gap, 0))
                started, self._seconds_since_gap = time.monotonic(), 0.0
            yield
        finally:
            self._last_ended = time.monotonic()
            self._seconds_since_gap += self._last_ended - started
            self._turn.release()


@contextmanager
def closing_cursors(connection: sa.Connection) -> Iterator[None]:
    """
    Close every cursor that the block leaves open, as it does if it is interrupted.

    A rollback does not. Until it is garbage-collected, an open cursor keeps its connection on an old
    snapshot, where the next write, ours or Airflow's, fails at once with "database is locked". It also keeps
    a closed connection's transaction alive, with the write lock.
    """
    info = connection.info
    info[_CURSORS] = WeakSet()
    try:
        yield
    finally:
        _close_cursors(info)


def track_cursor(connection: sa.Connection, cursor: Any, *_: Any) -> None:
    """The ``before_cursor_execute`` listener that :func:`closing_cursors` needs."""
    if (cursors := connection.info.get(_CURSORS)) is not None:
        cursors.add(cursor)


@sa.event.listens_for(sa.Pool, "invalidate")
def _before_connection_is_discarded(_connection: Any, entry: ConnectionPoolEntry, _error: Any) -> None:
    """SQLAlchemy closes a connection that is interrupted in a statement, and then its cursors cannot be."""
    _close_cursors(entry.info)


def _close_cursors(info: dict[Any, Any]) -> None:
    for cursor in list(info.pop(_CURSORS, ())):
        cursor.close()
