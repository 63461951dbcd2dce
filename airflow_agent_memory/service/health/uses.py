"""
Records that notes were used. An API server collects the uses of all its requests, and writes them together.

So a search never waits for a write. Use is judged in days, and a crash loses only what is not yet written.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from airflow_agent_memory.core.errors import AgentMemoryError, Unavailable
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.store import database, last_reads

log = logging.getLogger(__name__)

_EVERY_SECONDS = 2.0
# While the database takes no writes, uses past this many are dropped.
_MOST_UNWRITTEN = 100_000
_FAILURE = "The times when notes were used could not be saved."

_lock = threading.Lock()
_unwritten: set[str] = set()
_is_collecting = threading.Event()


def mark(note_ids: Iterable[str]) -> None:
    """Outside an API server, such as in ``dag.test()``, this writes at once."""
    if _is_collecting.is_set():
        with _lock:
            if len(_unwritten) < _MOST_UNWRITTEN:
                _unwritten.update(note_ids)
    else:
        # The notes are found already, so a busy database must not fail the request.
        with suppress(Unavailable):
            _write(set(note_ids))


@contextmanager
def writing_in_background() -> Iterator[None]:
    _is_collecting.set()
    try:
        with repeating("uses", _write_collected, every=_EVERY_SECONDS, retry_after=30, failure=_FAILURE):
            yield
    finally:
        _is_collecting.clear()
        try:
            with database.time_limited():
                _write_collected()
        except AgentMemoryError as error:
            log.warning("%s %s", _FAILURE, error)


def _write_collected(stop: threading.Event | None = None) -> None:
    with _lock:
        note_ids = list(_unwritten)
    for batch in database.batches(note_ids):
        if stop and stop.is_set():
            return
        _write(set(batch))
        with _lock:
            _unwritten.difference_update(batch)


def _write(note_ids: set[str]) -> None:
    if not note_ids:
        return
    # Most are recent enough already, and on SQLite even an empty write takes Airflow's only write lock.
    with database.reading() as connection:
        due = last_reads.uses.due(connection, note_ids, clock.now())
    if due:
        with database.writing() as connection:
            last_reads.uses.mark(connection, due, clock.now())
