"""
1,000 mapped tasks fail in the same instant, against a real API server on Postgres.

One machine cannot run that many at once. So each is a row and a connection, and does what a task's process
does: it leaves its signature, reports, gives up after a short wait, and is marked as failed.
"""

from __future__ import annotations

import asyncio
import json
import time
from collections import Counter
from datetime import UTC, datetime
from typing import Any

from airflow_agent_memory.core.failures.report import signature_key
from airflow_agent_memory.core.failures.signature import signature
from benchmarks.speed import server
from dev.local_airflow import MEMORY_API, LocalAirflow
from dev.processes import LOOPBACK

TASKS = 1000
_WAIT_SECONDS = 1.4
_DAG_ID = "crowd"


def measure() -> bool:
    with server.running("postgres", env={"AIRFLOW__AGENT_MEMORY__TRACK_FAILURES": "True"}) as airflow:
        server.join(airflow)
        tasks = [_start(index) for index in range(TASKS)]
        started = time.monotonic()
        answers = asyncio.run(_report_all(airflow, tasks))
        _mark_failed(tasks)

        def kinds() -> list[tuple[int, str]]:
            answer = airflow.client().get(f"{server.scope(_DAG_ID)}/failures")
            return [(kind["count"], kind["error"]) for kind in answer.json().get("failures", ())]

        airflow.wait_for(lambda: sum(count for count, _ in kinds()) >= TASKS, "every try to be counted")
        print(f"Answers to the reports: {dict(answers)}")
        print(f"All were counted after {time.monotonic() - started:.0f} s.")
        time.sleep(15)  # A try that is counted twice would be by now.
        print(f"Kinds: {kinds()}")
        return [count for count, _ in kinds()] == [TASKS]


def _error(index: int) -> str:
    return f"OSError: part-{index}.csv of batch {7 * index} timed out on worker-{index % 40}.internal"


def _start(index: int) -> Any:
    from airflow.state import TaskScope, get_state_backend

    from tests.harness.api import start_task

    task = start_task(_DAG_ID, map_index=index)
    scope = TaskScope(task.dag_id, task.run_id, task.task_id, index)
    get_state_backend().set(scope, signature_key(str(task.id)), json.dumps(signature(_error(index))))
    return task


async def _report_all(airflow: LocalAirflow, tasks: list[Any]) -> Counter[str]:
    # httpx would take longer than the wait to open this many connections.
    connections = [await asyncio.open_connection(LOOPBACK, airflow.port) for _ in tasks]

    async def report(task: Any, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> str:
        body = json.dumps({"error": _error(task.map_index)})
        writer.write(
            f"POST {MEMORY_API}/failures/report HTTP/1.1\r\nHost: {LOOPBACK}\r\n"
            f"Authorization: {task.authorization}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        try:
            return (await asyncio.wait_for(reader.readline(), _WAIT_SECONDS)).decode().strip()
        except TimeoutError:
            return "none in time"
        finally:
            writer.close()

    pairs = zip(tasks, connections, strict=True)
    return Counter(await asyncio.gather(*(report(task, *connection) for task, connection in pairs)))


def _mark_failed(tasks: list[Any]) -> None:
    from airflow.models import Log, TaskInstance
    from airflow.utils.session import create_session

    names = ("dag_id", "run_id", "task_id", "map_index", "try_number")
    with create_session() as session:
        session.query(TaskInstance).update({"state": "failed", "end_date": datetime.now(UTC)})
        session.add_all(Log("failed", **{name: getattr(task, name) for name in names}) for task in tasks)
