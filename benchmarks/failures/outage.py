"""What tracking adds to a failing task on a real Airflow, when memory answers and when it is out."""

from __future__ import annotations

import socket
import statistics
import tempfile
from pathlib import Path

from benchmarks.speed import server
from dev.local_airflow import LocalAirflow
from dev.processes import LOOPBACK

MOST_SECONDS = 2.0
_ROUNDS = 3
# Each run sets its own settings, so that one Airflow serves every case.
_DAG = """
import os, time
from airflow.sdk import DAG, task

def alert(context):
    known = context["agent_memory"].known_failure()
    took = time.monotonic() - context["exception"].at
    context["task"].log.info("TOOK %s %s %r", took, bool(known), context["exception"])

with DAG("failing"):
    @task(on_failure_callback=alert)
    def fail(dag_run):
        os.environ.update({f"AIRFLOW__AGENT_MEMORY__{name}": value for name, value in dag_run.conf.items()})
        error = KeyError("price")
        error.at = time.monotonic()
        raise error

    fail()
"""


def measure() -> bool:
    with tempfile.TemporaryDirectory() as folder, socket.socket() as refusing, socket.socket() as silent:
        refusing.bind((LOOPBACK, 0))
        silent.bind((LOOPBACK, 0))
        silent.listen()
        cases = {
            "Tracking is off": {"TRACK_FAILURES": "False"},
            "Memory is up": {},
            "Connections are refused": {"API_URL": f"http://{LOOPBACK}:{refusing.getsockname()[1]}"},
            "No answer ever comes": {"API_URL": f"http://{LOOPBACK}:{silent.getsockname()[1]}"},
        }
        (Path(folder) / "failing.py").write_text(_DAG)
        env = {"AIRFLOW__AGENT_MEMORY__TRACK_FAILURES": "True"}
        with server.running("postgres", dag_folders=[Path(folder)], env=env) as airflow:
            rounds = [[_fail(airflow, settings) for settings in cases.values()] for _ in range(_ROUNDS)]
    usual = statistics.median(one[0][0] for one in rounds)
    for name, runs in zip(cases, zip(*rounds, strict=True), strict=True):
        added = ", ".join(f"{took - usual:+.2f} s" for took, _ in runs)
        print(f"{name}: {added}; {sum(was_told for _, was_told in runs)} were told what is known")
    return max(took for one in rounds for took, _ in one) - usual <= MOST_SECONDS


def _fail(airflow: LocalAirflow, settings: dict[str, str]) -> tuple[float, bool]:
    """The seconds from the exception until a callback has its answer, and whether it had one."""
    log = airflow.trigger("failing", settings).wait("failed").log("fail")
    took, was_told, error = log.partition("TOOK ")[2].split()[:3]
    if error != "KeyError('price')":
        raise RuntimeError(f"The task's error became {error}.")
    return float(took), was_told == "True"
