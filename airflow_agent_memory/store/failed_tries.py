"""The tries that were counted in a kind of failure."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, insert_if_absent
from airflow_agent_memory.store.retention import RowSet
from airflow_agent_memory.store.tables.failures import failed_try as table
from airflow_agent_memory.store.tables.failures import failure


@dataclass(frozen=True, slots=True)
class TryPlace:
    """Names a try as Airflow's pages and audit log do."""

    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int


@dataclass(frozen=True, slots=True)
class FailedTry:
    ti_id: str
    failure_id: str
    place: TryPlace
    failed_at: datetime
    awaits_retry: bool = True
    noted_at: datetime | None = None


_PLACE = [one.name for one in fields(TryPlace)]
_TRIES = (
    sa.select(table, failure.c.dag_id, failure.c.task_id).join(failure).order_by(table.c.failed_at.desc())
)


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[FailedTry]:
    return [
        FailedTry(
            row.ti_id,
            row.failure_id,
            TryPlace(*(getattr(row, name) for name in _PLACE)),
            row.failed_at,
            row.awaits_retry,
            row.noted_at,
        )
        for row in connection.execute(query)
    ]


def add(connection: Connection, *tries: FailedTry) -> None:
    """One that is stored already stays as it is."""
    rows = ({**asdict(one), **asdict(one.place)} for one in tries)
    insert_if_absent(connection, table, *({name: row[name] for name in table.c.keys()} for row in rows))  # noqa: SIM118


def get(connection: Connection, ti_id: str) -> FailedTry | None:
    return next(iter(_fetch(connection, _TRIES.where(table.c.ti_id == ti_id))), None)


def of_instance(
    connection: Connection, dag_id: str, run_id: str, task_id: str, map_index: int
) -> list[FailedTry]:
    """Newest first, as all lists here."""
    where = (failure.c.dag_id == dag_id, failure.c.task_id == task_id)
    return _fetch(connection, _TRIES.where(table.c.run_id == run_id, table.c.map_index == map_index, *where))


def of_kind(connection: Connection, failure_id: str, limit: int | None = None) -> list[FailedTry]:
    return _fetch(connection, _TRIES.where(table.c.failure_id == failure_id).limit(limit))


def awaiting_retry(connection: Connection, limit: int) -> list[FailedTry]:
    return _fetch(connection, _TRIES.where(table.c.awaits_retry == sa.true()).limit(limit))


def settle(connection: Connection, ti_ids: Collection[str]) -> int:
    """Returns how many still awaited their retry, since another replica may have come first."""
    statement = table.update().where(table.c.ti_id.in_(ti_ids), table.c.awaits_retry == sa.true())
    return connection.execute(statement, {"awaits_retry": False}).rowcount if ti_ids else 0


def mark_noted(connection: Connection, ti_id: str, noted_at: datetime) -> None:
    connection.execute(table.update().where(table.c.ti_id == ti_id), {"noted_at": noted_at})


def reassign(connection: Connection, old_failure_id: str, new_failure_id: str) -> None:
    statement = table.update().where(table.c.failure_id == old_failure_id)
    connection.execute(statement, {"failure_id": new_failure_id})


def delete(connection: Connection, ti_id: str) -> None:
    connection.execute(table.delete().where(table.c.ti_id == ti_id))


def surplus(connection: Connection, dag_id: str, most: int, before: datetime) -> RowSet:
    """A DAG's tries past the newest ``most``, if they are older than ``before``."""
    times = sa.select(table.c.failed_at).join(failure).where(failure.c.dag_id == dag_id)
    last_kept = connection.scalar(times.order_by(table.c.failed_at.desc()).offset(most - 1).limit(1))
    if last_kept is None:
        return RowSet(table.c.ti_id, sa.false())
    of_dag = table.c.failure_id.in_(sa.select(failure.c.id).where(failure.c.dag_id == dag_id))
    return RowSet(table.c.ti_id, of_dag & (table.c.failed_at < min(last_kept, before)))


def old(before: datetime) -> RowSet:
    return RowSet(table.c.ti_id, table.c.failed_at < before)
