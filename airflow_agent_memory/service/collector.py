"""Keeping Python's cycle collector out of work on a whole scope."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """
    For work that makes an object for each note, and no cycles.

    So many new objects set off several full collections. Each walks all of Airflow, frees nothing, and stops
    every request for half a second. The first caller ends the pause, so overlapping ones cannot prolong it.
    """
    if not gc.isenabled():
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
