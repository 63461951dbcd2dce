"""
Records that notes were used. An API server collects the uses of all its requests, and writes them together.

So a search never waits for a write. Use is judged in days, and a crash loses only the last few seconds of it.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from airflow_agent_memory.core.errors import AgentMemoryError, Unavailable
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.store import database, last_reads

_EVERY_SECONDS = 2.0
# While the database takes no writes, uses past this many are dropped.
_MOST_UNWRITTEN = 100_000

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
    failure = "The times when notes were used could not be saved."
    _is_collecting.set()
    try:
        with repeating(
            "uses", lambda stop: _write_collected(), every=_EVERY_SECONDS, retry_after=30, failure=failure
        ):
            yield
    finally:
        _is_collecting.clear()
        with suppress(AgentMemoryError), database.time_limited():
            _write_collected()


def _write_collected() -> None:
    with _lock:
        note_ids = list(_unwritten)
    for batch in database.batches(note_ids):
        _write(set(batch))
        with _lock:
            _unwritten.difference_update(batch)


def _write(note_ids: set[str]) -> None:
    if note_ids:
        with database.writing() as connection:
            last_reads.uses.mark(connection, note_ids, clock.now())
