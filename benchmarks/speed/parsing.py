"""Parsing a DAG with our operator and with the stock one, as Airflow's DAG processor times it."""

from __future__ import annotations

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import server
from benchmarks.speed.figures import Figure
from benchmarks.speed.tasks import write_dags

_ROUNDS = 60
_WITHOUT_PAUSE = {
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "0",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
}


def measure(database: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        pairs = {tasks: write_dags(Path(folder), tasks) for tasks in (1, 100)}
        with server.running(database, dag_folders=[Path(folder)], env=_WITHOUT_PAUSE) as airflow:
            airflow.services.pop("scheduler").kill()
            seconds: dict[str, dict[str, float]] = defaultdict(dict)

            def has_enough() -> bool:
                for dag in airflow.client().get("/api/v2/dags").raise_for_status().json()["dags"]:
                    seconds[dag["dag_id"]][dag["last_parsed_time"]] = dag["last_parse_duration"]
                return all(len(seconds[dag_id]) >= _ROUNDS for pair in pairs.values() for dag_id in pair)

            airflow.wait_for(has_enough, f"{_ROUNDS} parses of each file", timeout=900)
    for tasks, pair in pairs.items():
        ours, stock = (1000 * statistics.median(seconds[dag_id].values()) for dag_id in pair)
        yield Figure(f"Parsing beside the stock operator, {tasks} in the DAG", ours, stock, 1.05)
