"""A real Airflow to measure, and its callers."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import httpx

from benchmarks.speed.figures import timed
from dev.local_airflow import MEMORY_API, LocalAirflow
from tests.harness.servers import postgres_server

VARIABLE = "/api/v2/variables/benchmark"


@contextmanager
def running(database: str, **options: Any) -> Iterator[LocalAirflow]:
    """``options`` are those of ``LocalAirflow``. It has a Variable at ``VARIABLE``."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="agent-memory-speed-")))
        url = f"sqlite:///{home / 'airflow.db'}"
        if database == "postgres":
            url = stack.enter_context(postgres_server()).create_database()
        airflow = stack.enter_context(LocalAirflow(home=home, database_url=url, preload=False, **options))
        call(airflow.client(), "POST", "/api/v2/variables", json={"key": "benchmark", "value": "1"})
        yield airflow


def restart(airflow: LocalAirflow) -> None:
    airflow.services.pop("api-server").kill()
    airflow.start("api-server", "api-server", "--port", str(airflow.port))
    airflow.wait_until_serving(airflow.url)


def join(airflow: LocalAirflow) -> None:
    """Give this process that Airflow's settings. Import Airflow only after this."""
    for name in [name for name in os.environ if name.startswith("AIRFLOW")]:
        del os.environ[name]
    os.environ.update(airflow.environment, AIRFLOW__LOGGING__LOGGING_LEVEL="WARNING")


def task_client(airflow: LocalAirflow, dag_id: str) -> httpx.Client:
    """A client that calls as a running task of that DAG."""
    join(airflow)
    from tests.harness.api import start_task

    headers = {"Authorization": start_task(dag_id).authorization}
    return httpx.Client(base_url=airflow.url, headers=headers, timeout=120, trust_env=False)


def scope(dag_id: str) -> str:
    return f"{MEMORY_API}/dags/{dag_id}"


def call(client: httpx.Client, method: str, path: str, **arguments: Any) -> float:
    """Milliseconds until the whole answer is there. An error raises."""
    request = client.build_request(method, path, **arguments)
    return timed(lambda: client.send(request).raise_for_status())


def put(client: httpx.Client, dag_id: str, content: str) -> float:
    return call(client, "PUT", scope(dag_id), json={"content": content})
