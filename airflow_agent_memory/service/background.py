"""Work that goes on beside the API server's requests."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def in_background(name: str, work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run ``work`` in a thread while the block runs. Its argument is set when it is to stop."""
    stop = threading.Event()
    thread = threading.Thread(target=work, args=(stop,), name=f"agent-memory-{name}", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(timeout=5)
