"""How much the API server's resident memory grows."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import psutil

from airflow_agent_memory.settings import MB
from benchmarks.speed import corpus, server
from benchmarks.speed.figures import Figure
from benchmarks.speed.server import call, scope
from dev.local_airflow import LocalAirflow

_DAGS = 1000
_NOTES_IN_A_DAG = 200
_SMALL_CACHE_MB = 16


def measure(database: str) -> Iterator[Figure]:
    with server.running(database) as airflow:
        user = airflow.client()
        search = partial(_search, airflow)
        server.put(user, "warm_up", corpus.document(10))
        search("warm_up")
        before = _resident(airflow)
        server.put(user, "large", corpus.document(100_000))
        call(user, "GET", scope("large"))
        search("large")
        yield Figure("100,000 notes, saved, read and searched", _resident(airflow) - before, None, 300, "MB")
        for number in range(_DAGS):
            server.put(user, f"dag_{number}", corpus.document(_NOTES_IN_A_DAG, seed=number))

        def growth(*dag_ids: str) -> float:
            search("warm_up")
            before = _resident(airflow)
            for dag_id in dag_ids:
                search(dag_id)
            return _resident(airflow) - before

        dags = [f"dag_{number}" for number in range(_DAGS)]
        server.restart(airflow)
        yield Figure("100,000 notes, searched after a restart", growth("large"), None, 300, "MB")
        server.restart(airflow)
        yield Figure("1,000 DAGs, the default cache", growth(*dags), unit="MB")
        airflow.environment["AIRFLOW__AGENT_MEMORY__INDEX_CACHE_BYTES"] = str(_SMALL_CACHE_MB * MB)
        server.restart(airflow)
        yield Figure(f"1,000 DAGs, a cache of {_SMALL_CACHE_MB} MB", growth(*dags), unit="MB")
        yield Figure("The same DAGs once more", growth(*dags), unit="MB")


def _search(airflow: LocalAirflow, dag_id: str) -> None:
    call(airflow.client(), "GET", f"{scope(dag_id)}/search?q=late+feed")


def _resident(airflow: LocalAirflow) -> float:
    process = psutil.Process(airflow.services["api-server"].pid)
    return sum(one.memory_info().rss for one in (process, *process.children(recursive=True))) / MB
