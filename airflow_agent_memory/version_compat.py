"""
Every difference between Airflow 3.2, 3.3 and 3.4. ``tests/e2e/test_versions.py`` runs the oldest and newest.

Tasks import this module, so what only the API server needs is imported on use.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Mapping
from functools import cache, wraps
from importlib import import_module
from typing import Any

from airflow.providers.common.compat.version_compat import AIRFLOW_V_3_3_PLUS, AIRFLOW_V_3_4_PLUS

HAS_TASK_STATE_STORE = AIRFLOW_V_3_3_PLUS
#: Whether what a task logs after its body lands in a group, which the UI shows folded.
FOLDS_END_OF_LOG = AIRFLOW_V_3_3_PLUS


def publish_proof(context: Any, key: str, enrol: Callable[[], object]) -> None:
    """
    In a task: put ``key`` where only this try can write, for ``has_proof`` to find.

    On 3.2 that is the label of its map index, which is borrowed while ``enrol`` makes the server keep the
    proof. Any task can write another's XCom, and rendered fields are deleted at once for older runs.
    """
    if HAS_TASK_STATE_STORE:
        context["task_state_store"].set(key, True)
        return
    instance = context["ti"]
    # Airflow refuses an empty label. It resets the blank one when the try ends.
    usual = instance.rendered_map_index or (str(instance.map_index) if instance.map_index >= 0 else " ")
    _set_map_index_label(key)
    try:
        enrol()
    finally:
        _set_map_index_label(usual)


def _set_map_index_label(label: str) -> None:
    from airflow.sdk.execution_time import comms, task_runner

    task_runner.SUPERVISOR_COMMS.send(comms.SetRenderedMapIndex(rendered_map_index=label))


def has_proof(row: Mapping[Any, Any], key: str) -> bool:
    """In the API server: whether a try has published ``key``. ``row`` is from one of ``try_tables``."""
    if not HAS_TASK_STATE_STORE:
        return bool(row["rendered_map_index"] == key)
    return read_task_state(row, key) is not None


def read_task_state(row: Mapping[Any, Any], key: str) -> str | None:
    """In the API server: the JSON that a task instance stored under ``key``. Always None on 3.2."""
    if not HAS_TASK_STATE_STORE:
        return None
    from airflow.state import TaskScope, get_state_backend

    place = ("region_id", "region_index") if AIRFLOW_V_3_4_PLUS else ("map_index",)
    scope = TaskScope(**{name: row[name] for name in ("dag_id", "run_id", "task_id", *place)})
    return get_state_backend().get(scope, key)


def before_retry_is_decided(callback: Callable[[Any, BaseException | None], None]) -> None:
    """
    In a task: call ``callback`` with the task instance and its exception, on a failure that may retry.

    Airflow calls listeners only after a retry has taken over the try's id, when the try can no longer prove
    who it is. It has no public hook before that, so this wraps the private function that decides to retry.
    """
    from airflow.sdk.execution_time import task_runner

    decide = inspect.unwrap(task_runner._handle_current_task_failed)

    @wraps(decide)
    def call_then_decide(instance: Any, *others: Any, **options: Any) -> Any:
        # 3.2 passes no exception, but calls this while it handles one.
        callback(instance, others[0] if others else sys.exception())
        return decide(instance, *others, **options)

    task_runner._handle_current_task_failed = call_then_decide  # type: ignore[assignment]


def try_tables() -> list[tuple[Any, dict[str, Any]]]:
    """
    The tables that hold tries, each with the columns that differ: ``id``, ``map_index``, ``is_latest``, and
    those that ``has_proof`` reads. Before 3.4, a retried or cleared try moves to a table of its own.
    """
    from airflow.models.taskinstance import TaskInstance

    tries: Any = TaskInstance.__table__
    if AIRFLOW_V_3_4_PLUS:
        map_index = import_module("airflow.models.task_coordinates").public_map_index_expression(tries)
        own = {name: tries.c[name] for name in ("id", "region_id", "region_index")}
        return [(tries, {**own, "map_index": map_index, "is_latest": tries.c.working_set})]
    from airflow.models.taskinstancehistory import TaskInstanceHistory

    earlier: Any = TaskInstanceHistory.__table__
    ids = {tries: tries.c.id, earlier: earlier.c.task_instance_id}
    shared = ("map_index", "rendered_map_index")
    return [
        (table, {"id": id_, "is_latest": table is tries, **{name: table.c[name] for name in shared}})
        for table, id_ in ids.items()
    ]


def xcom_table() -> tuple[Any, Any]:
    """The table of XComs, and the condition that joins it to the first of ``try_tables``."""
    module, tries = import_module("airflow.models.xcom"), try_tables()[0][0]
    if AIRFLOW_V_3_4_PLUS:
        table = module.XComModelV2.__table__
        return table, table.c.task_instance_id == tries.c.id
    table = module.XComModel.__table__
    same = [table.c[name] == tries.c[name] for name in ("dag_id", "run_id", "task_id", "map_index")]
    return table, same[0] & same[1] & same[2] & same[3]


def task_state_tables() -> list[Any]:
    """The table of Airflow's task state store, if it has one."""
    if not HAS_TASK_STATE_STORE:
        return []
    return [import_module("airflow.models.task_state_store").TaskStateStoreModel.__table__]


def task_instance_key(instance: Any) -> str:
    """In a task: a text that all its tries share. From 3.4, the rounds of a loop differ only in region."""
    key = f"{instance.dag_id}/{instance.run_id}/{instance.task_id}/{instance.map_index}"
    if AIRFLOW_V_3_4_PLUS and instance.region_id.int:
        return f"{key}/{instance.region_id}/{instance.region_index}"
    return key


@cache
def stats() -> Any:
    """What has ``incr`` and ``timing``."""
    module = import_module("airflow.observability.stats")
    if AIRFLOW_V_3_3_PLUS:
        return module
    # The API server of 3.2 does not set up metrics itself.
    factory = import_module("airflow.observability.metrics.stats_utils").get_stats_factory(module.Stats)
    module.Stats.initialize(factory=factory)
    return module.Stats
