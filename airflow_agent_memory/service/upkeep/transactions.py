"""The short transactions of an import or a move."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from airflow_agent_memory.store import database
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.sqlite_locks import GAP_SECONDS

_BUSY_SECONDS = 0.25


class Transactions:
    """Opens transactions, and leaves gaps between them for other writers."""

    def __init__(self) -> None:
        self._busy = 0.0

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if self._busy >= _BUSY_SECONDS:
            time.sleep(GAP_SECONDS)
            self._busy = 0.0
        started = time.monotonic()
        with database.writing() as connection:
            yield connection
        self._busy += time.monotonic() - started
