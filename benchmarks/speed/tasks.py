"""A task with memory beside the stock operator, and what the plugin costs every other task."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed import corpus, server
from benchmarks.speed.figures import Figure
from dev.local_airflow import LocalAirflow
from dev.model_server import ModelServer, Request

_ROUNDS = 10
# A file each, because a task parses its whole file, and the stock one must not pay for our imports.
_DAG = """
from airflow.sdk import DAG
from {module} import AgentOperator

with DAG("{dag_id}"):
    for number in range({tasks}):
        AgentOperator(
            task_id=f"ask_{{number}}",
            prompt="Why is the ledger extract late?",
            llm_conn_id="pydanticai_default",
            {memory}
        )
"""
_SIDES = {
    "ours": {"module": "airflow_agent_memory", "memory": 'memory={"enabled": True},'},
    "stock": {"module": "airflow.providers.common.ai.operators.agent", "memory": ""},
}
_PLUGIN_START = """
import time
import airflow.listeners, airflow.sdk.execution_time.task_runner, airflow.sdk.plugins_manager
started = time.perf_counter()
from airflow_agent_memory.plugin import AgentMemoryPlugin, listener
AgentMemoryPlugin().on_load()
listener.AgentMemoryHook()
print(1000 * (time.perf_counter() - started))
"""


def write_dags(folder: Path, tasks: int) -> list[str]:
    """The same DAG with our operator and with the stock one. Returns their ids in that order."""
    sides = {f"{side}_{tasks}": parts for side, parts in _SIDES.items()}
    for dag_id, parts in sides.items():
        (folder / f"{dag_id}.py").write_text(_DAG.format(dag_id=dag_id, tasks=tasks, **parts))
    return list(sides)


def measure(database: str) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder, ModelServer(_answer) as model:
        dag_ids = write_dags(Path(folder), 1)
        with server.running(
            database, dag_folders=[Path(folder)], model_connection=model.connection
        ) as airflow:
            server.put(airflow.client(), dag_ids[0], corpus.document(10_000))
            rounds = [[_duration(airflow, dag_id) for dag_id in dag_ids] for _ in range(_ROUNDS + 1)]
            ours, stock = map(statistics.median, zip(*rounds[1:], strict=True))
            yield Figure("A task with 10,000 notes beside the stock operator", ours, stock, 1.1)
            command = [sys.executable, "-c", _PLUGIN_START]
            starts = [subprocess.check_output(command, env=airflow.environment) for _ in range(5)]
            added = statistics.median(float(output.split()[-1]) for output in starts)
            yield Figure("The plugin, at the start of a task without memory", added, None, 50)


def _answer(request: Request) -> str:
    return "ours" if "ledger extract means" in request.prompt else "stock"


def _duration(airflow: LocalAirflow, dag_id: str) -> float:
    run = airflow.run(dag_id)
    if not dag_id.startswith(run.xcom("ask_0")):
        raise RuntimeError(f"The model was given the wrong notes in {dag_id}.")
    return 1000 * run.task("ask_0")["duration"]
