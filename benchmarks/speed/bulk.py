"""PUT, GET and the first search of whole memories, and what other callers feel of them."""

from __future__ import annotations

import sqlite3
import statistics
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import httpx

from benchmarks.speed import corpus, server
from benchmarks.speed.figures import Figure, timed
from benchmarks.speed.server import call, scope
from dev.local_airflow import LocalAirflow

_SMALL, _LARGE = 10_000, 100_000
_ROUNDS = 3
_PAUSE_SECONDS = 0.02


def measure(database: str) -> Iterator[Figure]:
    with server.running(database) as airflow:
        user = airflow.client()
        documents = {size: corpus.document(size) for size in (_SMALL, _LARGE)}
        works: dict[str, Callable[[str, int], float]] = {
            "PUT": lambda dag_id, size: server.put(user, dag_id, documents[size]),
            "GET": lambda dag_id, size: call(user, "GET", scope(dag_id)),
            "First search": lambda dag_id, size: call(user, "GET", f"{scope(dag_id)}/search?q=late+feed"),
        }
        server.put(user, "other", corpus.document(1000))
        for name, work in works.items():
            if name == "First search":
                server.restart(airflow)
                work("other", 1000)  # What a new process does once would flatter the ratio.
            rounds = [[work(f"notes_{size}_{n}", size) for size in documents] for n in range(_ROUNDS)]
            small, large = map(statistics.median, zip(*rounds, strict=True))
            yield Figure(f"{name}, 100,000 notes beside 10,000", large, small, 12)

        others = _other_callers(airflow, database)
        for name, work in works.items():
            yield from _meanwhile(name, partial(work, "watched", _LARGE), others)
        rewritten = corpus.document(_LARGE, seed=1)
        yield from _meanwhile("PUT that changes all", partial(server.put, user, "watched", rewritten), others)


def _other_callers(airflow: LocalAirflow, database: str) -> dict[str, Callable[[], float]]:
    user = httpx.Client(base_url=airflow.url, headers=airflow.client().headers, timeout=120, trust_env=False)
    task = server.task_client(airflow, "other")
    others = {
        "Variable GET": lambda: call(user, "GET", server.VARIABLE),
        "task's load": lambda: call(task, "POST", f"{scope('other')}/load", json={"q": "late feed"}),
    }

    def take_write_lock() -> None:
        with closing(sqlite3.connect(airflow.home / "airflow.db", timeout=120)) as connection:
            connection.execute("BEGIN IMMEDIATE")

    if database == "sqlite":
        others["wait for the write lock"] = partial(timed, take_write_lock)
    for other in others.values():
        other()
    return others


def _meanwhile(
    name: str, work: Callable[[], float], others: Mapping[str, Callable[[], float]]
) -> Iterator[Figure]:
    done = threading.Event()

    def slowest(other: Callable[[], float]) -> float:
        worst = other()
        while not done.wait(_PAUSE_SECONDS):
            worst = max(worst, other())
        return worst

    with ThreadPoolExecutor(len(others)) as pool:
        watchers = {what: pool.submit(slowest, other) for what, other in others.items()}
        try:
            work()
        finally:
            done.set()
    for what, watcher in watchers.items():
        yield Figure(f"{name}, 100,000 notes: slowest {what}", watcher.result())
