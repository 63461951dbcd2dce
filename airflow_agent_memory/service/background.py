"""Periodic jobs that run in a thread of the API server."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.store import database

log = logging.getLogger(__name__)


@contextmanager
def repeating(
    name: str,
    step: Callable[[threading.Event], None],
    *,
    every: float,
    failure: str,
    retry_after: float | None = None,
    delay: float = 0,
) -> Iterator[None]:
    """Call ``step`` repeatedly in a thread until the ``with`` block ends.

    :param step: Gets an event that is set when the block ends, so that a long step can return early.
    :param every: Seconds between calls.
    :param failure: The warning to log if a call raises. The loop continues.
    :param retry_after: Seconds to wait after a failure, if not ``every``.
    :param delay: Seconds before the first call.
    """
    stop = threading.Event()

    def loop() -> None:
        pause = delay
        while not stop.wait(pause):
            try:
                with database.time_limited():
                    step(stop)
                pause = every
            except Exception as error:
                pause = retry_after or every
                log.warning("%s %s", failure, error, exc_info=not isinstance(error, AgentMemoryError))

    thread = threading.Thread(target=loop, name=f"agent-memory-{name}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=5)
