"""What ``clean`` and ``move`` do to known failures."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from datetime import datetime

from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.failures import access, recording
from airflow_agent_memory.service.failures.listing import TREND_DAYS
from airflow_agent_memory.service.upkeep import batches
from airflow_agent_memory.store import database, failed_tries, failures, fixes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.failures import FailureKind


def clean(before: datetime, dry_run: bool) -> dict[str, int]:
    """Drop old tries, and the kinds not seen since."""
    return {
        "failed_tries": batches.drop(failed_tries.old(before), dry_run),
        "failures": batches.drop(failures.old(before), dry_run),
    }


def move(caller: Caller, old_dag_id: str, new_dag_id: str) -> int:
    """Give a renamed DAG its kinds. One that it has already is merged. Returns how many moved."""
    with database.reading() as connection:
        kinds = failures.of_dag(connection, old_dag_id)
    if not kinds:
        return 0
    access.require(caller, old_dag_id)  # Or one could read them by moving them to a DAG of one's own.
    for seen in kinds:
        with database.writing() as connection:
            if kind := failures.get(connection, seen.id, lock=True):
                _move_one(connection, kind, new_dag_id)
    recording.trim(replace(kinds[0], dag_id=new_dag_id))
    return len(kinds)


def _move_one(connection: Connection, kind: FailureKind, dag_id: str) -> None:
    target = failures.find(connection, replace(kind, dag_id=dag_id), lock=True)
    if target is None:
        failures.update(connection, kind.id, dag_id=dag_id, checked_revision=failures.UNCHECKED)
        return
    for target_id in [*fixes.targets(connection, kind.id), *fixes.targets(connection, target.id)]:
        fixes.tie(connection, target.id, target_id)
    failed_tries.reassign(connection, kind.id, target.id)
    failures.delete(connection, kind.id)
    failures.update(
        connection,
        target.id,
        **{name: getattr(kind, name) + getattr(target, name) for name in ("count", "retried", "cured")},
        first_seen=min(kind.first_seen, target.first_seen),
        last_seen=max(kind.last_seen, target.last_seen),
        days=dict(sorted((Counter(kind.days) + Counter(target.days)).items())[-TREND_DAYS:]),
        checked_revision=failures.UNCHECKED,
    )
