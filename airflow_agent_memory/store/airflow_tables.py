"""All that we read from or write to Airflow's own tables."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from uuid import UUID

import sqlalchemy as sa
from airflow.models.base import get_id_collation_args
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstance
from airflow.models.taskinstancehistory import TaskInstanceHistory
from airflow.models.team import dag_bundle_team_association_table as bundle_team

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.store.database import Connection, batches

_dag, _run, _log, _current, _earlier = (
    model.metadata.tables[model.__table__.key]
    for model in (DagModel, DagRun, Log, TaskInstance, TaskInstanceHistory)
)


@dataclass(frozen=True, slots=True)
class TaskTry:
    author: Author
    is_running: bool
    #: When it ended, or for one that is deferred or rescheduled, when it last changed.
    stopped_at: datetime | None


def _try_query(table: sa.Table, id_column: sa.Column[UUID]) -> sa.Executable:
    names = ("dag_id", "run_id", "task_id", "map_index", "try_number", "state", "end_date", "updated_at")
    return (
        sa.select(*(table.c[name] for name in names), _run.c.logical_date)
        .join(_run, (_run.c.dag_id == table.c.dag_id) & (_run.c.run_id == table.c.run_id))
        .where(id_column == sa.bindparam("ti_id"))
    )


_CURRENT_TRY = _try_query(_current, _current.c.id)
_EARLIER_TRY = _try_query(_earlier, _earlier.c.task_instance_id)
_TEAMS = (
    sa.select(_dag.c.dag_id, bundle_team.c.team_name)
    .outerjoin(bundle_team, bundle_team.c.dag_bundle_name == _dag.c.bundle_name)
    .where(_dag.c.dag_id.in_(sa.bindparam("dag_ids", expanding=True)))
)


def task_try(connection: Connection, ti_id: UUID) -> TaskTry | None:
    """A retried or cleared task instance gets a new id, and the old one moves to its history."""
    current = connection.execute(_CURRENT_TRY, {"ti_id": ti_id}).first()
    row = current or connection.execute(_EARLIER_TRY, {"ti_id": ti_id}).first()
    if row is None:
        return None
    author = Author(
        None, row.dag_id, row.run_id, row.task_id, row.map_index, row.try_number, row.logical_date
    )
    is_running = current is not None and row.state in ("running", "restarting")
    has_started = row.state not in (None, "scheduled", "queued")
    return TaskTry(author, is_running, row.end_date or (row.updated_at if has_started else None))


def has_succeeded(connection: Connection, ti_id: str) -> bool:
    """Also true for a try that succeeded and was then cleared."""
    rows = (
        connection.execute(query, {"ti_id": UUID(ti_id)}).first() for query in (_CURRENT_TRY, _EARLIER_TRY)
    )
    return any(row and row.state == "success" for row in rows)


def dag_teams(connection: Connection, dag_ids: Iterable[str]) -> dict[str, str | None]:
    """The team, if any, of each of those DAGs that exists."""
    return {
        row.dag_id: row.team_name
        for batch in batches(filter(_fits_id_column, dag_ids))
        for row in connection.execute(_TEAMS, {"dag_ids": batch})
    }


def active_dags(connection: Connection) -> set[str]:
    """The DAGs that a file still defines."""
    return set(connection.scalars(sa.select(_dag.c.dag_id).where(_dag.c.is_stale == sa.false())))


def run_exists(connection: Connection, dag_id: str, run_id: str) -> bool:
    query = sa.select(_run.c.id).where(_run.c.dag_id == dag_id, _run.c.run_id == run_id)
    return _fits_id_column(dag_id + run_id) and connection.scalar(query) is not None


def add_audit_event(
    connection: Connection,
    event: str,
    user: str,
    at: datetime,
    dag_id: str | None,
    details: Mapping[str, object],
) -> None:
    if dag_id and not _fits_id_column(dag_id):
        dag_id, details = None, {**details, "dag_id": dag_id}
    values = {"event": event, "owner": user, "owner_display_name": user, "dttm": at, "dag_id": dag_id}
    connection.execute(_log.insert(), values | {"extra": json.dumps(details)})


def _fits_id_column(text: str) -> bool:
    """On MySQL, Airflow's id columns default to utf8mb3. Even comparing one to a 4-byte character fails."""
    if max(text, default="") <= "\uffff":
        return True
    return not get_id_collation_args().get("collation", "").startswith(("utf8mb3_", "utf8_"))
