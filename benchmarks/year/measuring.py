"""Time each request and job on one size of data, in this process."""

from __future__ import annotations

import io
import statistics
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from itertools import count

from airflow.providers.fab.www.app import create_app
from fastapi.middleware.wsgi import WSGIMiddleware

from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.erasure import erasing
from airflow_agent_memory.service.search import retrieval
from airflow_agent_memory.service.upkeep import archive, retention
from airflow_agent_memory.service.upkeep.archive.context import ExportOptions, ImportOptions
from airflow_agent_memory.store import database
from benchmarks.speed.figures import timed
from benchmarks.year import seeding
from tests.harness.api import Api, create_dag
from tests.harness.databases import Database
from tests.ui.visitors import API, Client

_ADMIN = Trusted("admin")


def requests(repeats: int) -> dict[str, float]:
    """Median milliseconds, after one call that fills the caches."""
    from airflow import plugins_manager

    api = Api()
    for plugin in plugins_manager.get_fastapi_plugins()[1]:
        api.app.add_middleware(plugin["middleware"])
    api.app.mount("/pluginsv2", WSGIMiddleware(create_app(enable_plugins=True)))
    for dag_id in ("keys", "proposals", "corrections"):
        create_dag(dag_id)
    admin, task, ui = api("admin"), api.task("tries"), Client(api.app, api.token("admin"))
    notes, numbers = f"{API}/dags/corrections/notes", count()
    corrected = f"{notes}/{admin.get(notes).raise_for_status().json()['notes'][0]['id']}"

    def correct() -> None:
        admin.patch(corrected, json={"text": f"Correction {next(numbers)}"}).raise_for_status()

    calls: dict[str, Callable[[], object]] = {
        "Tries: notes page": partial(ui.page, "notes", dag_id="tries"),
        "Tries: load": lambda: task.post(f"{API}/dags/tries/load", json={}).raise_for_status(),
        "Tries: run record": lambda: admin.get(f"{API}/dags/tries/runs/run_1").raise_for_status(),
        "Keys: overview": partial(ui.page, ""),
        "Keys: the DAG's notes page": partial(ui.page, "notes", dag_id="keys"),
        "Keys: a partition's notes page": partial(ui.page, "notes", dag_id="keys", key="customer 0"),
        "Keys: partitions page": partial(ui.page, "partitions", dag_id="keys"),
        "Corrections: history page": partial(ui.page, "history", dag_id="corrections"),
        "Corrections: notes page": partial(ui.page, "notes", dag_id="corrections"),
        "Corrections: one more": correct,
        "Proposals: review page": partial(ui.page, "review"),
        "Proposals: notes page": partial(ui.page, "notes", dag_id="proposals"),
    }
    return {
        name: statistics.median([timed(call) for _ in range(repeats + 1)][1:]) for name, call in calls.items()
    }


def whole_store(target: Database) -> dict[str, float]:
    """Milliseconds of one run each. This empties the database."""
    file = io.StringIO()
    took = {
        "Cold search of all": timed(lambda: retrieval.search_everywhere(_ADMIN, "late feed", 20)),
        "Export": timed(
            lambda: file.writelines(archive.export(Counter(), ExportOptions(with_forgotten=True)))
        ),
        "Erase, a dry run": timed(lambda: erasing.erase(_ADMIN, text="late", dry_run=True, most_listed=100)),
        "Erase, from every note": timed(lambda: erasing.erase(_ADMIN, text="late", most_listed=100)),
        "Clean": timed(lambda: retention.clean(_ADMIN, datetime.now(UTC), dry_run=False)),
    }
    target.reset()
    file.seek(0)
    return took | {"Import": timed(lambda: archive.restore(_ADMIN, file, ImportOptions()))}


def at_size(target: Database, size: int, repeats: int) -> tuple[dict[str, float], dict[str, float], float]:
    """The times of the requests and of the jobs, and the bytes that one try stores."""
    target.reset()
    seeding.fill(size)
    with database.reading() as connection:
        bytes_per_try = seeding.run_record_bytes(connection) / size
    return requests(repeats), whole_store(target), bytes_per_try
