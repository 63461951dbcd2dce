"""Metrics, sent through Airflow's stats under ``agent_memory.``."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from airflow_agent_memory.version_compat import stats


def count(name: str, amount: int = 1, **tags: str) -> None:
    if amount:
        stats().incr(f"agent_memory.{name}", amount, tags=tags)


def gauge(name: str, value: int) -> None:
    stats().gauge(f"agent_memory.{name}", value)


@contextmanager
def timed(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    stats().timing(f"agent_memory.{name}", timedelta(seconds=time.perf_counter() - start))
