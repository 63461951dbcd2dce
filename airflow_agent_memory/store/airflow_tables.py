"""All that we read from or write to Airflow's own tables."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from airflow.models.base import get_id_collation_args
from airflow.models.dag import DagModel
from airflow.models.dagrun import DagRun
from airflow.models.log import Log
from airflow.models.team import dag_bundle_team_association_table as bundle_team

from airflow_agent_memory import version_compat
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.store.database import Connection, Lookup, batches
from airflow_agent_memory.store.tables.notes import task_try as enrolled

_dag, _run, _log = (model.metadata.tables[model.__table__.key] for model in (DagModel, DagRun, Log))


@dataclass(frozen=True, slots=True)
class TaskTry:
    author: Author
    is_running: bool
    #: When it ended, or for one that is rescheduled or waits for input, when it last changed.
    stopped_at: datetime | None
    #: For ``version_compat.has_proof``.
    row: sa.RowMapping
    #: What ``tries.enrol`` stored for it.
    enrolled_proof: str | None


def _try_query(table: sa.Table, differing: Mapping[str, Any]) -> sa.Executable:
    names = ("dag_id", "run_id", "task_id", "try_number", "state", "end_date", "updated_at")
    columns = {**differing, "is_latest": sa.type_coerce(differing["is_latest"], sa.Boolean)}
    # Postgres plans a subquery faster than a join, and every request of a task runs this.
    date = sa.select(_run.c.logical_date).where(
        _run.c.dag_id == table.c.dag_id, _run.c.run_id == table.c.run_id
    )
    proof = sa.select(enrolled.c.proof).where(enrolled.c.ti_id == sa.bindparam("ti_id_text"))
    return (
        sa.select(*(table.c[name] for name in names), date.label("logical_date"), proof.label("proof"))
        .add_columns(*(column.label(name) for name, column in columns.items()))
        .where(differing["id"] == sa.bindparam("ti_id"))
    )


_TRIES = [_try_query(*source) for source in version_compat.try_tables()]
_teams = Lookup(
    sa.select(_dag.c.dag_id, bundle_team.c.team_name).outerjoin(
        bundle_team, bundle_team.c.dag_bundle_name == _dag.c.bundle_name
    ),
    _dag.c.dag_id,
)


def task_try(connection: Connection, ti_id: UUID) -> TaskTry | None:
    """Also finds an earlier try: a retried or cleared task instance gets a new id."""
    row = _try_row(connection, ti_id)
    if row is None:
        return None
    author = Author(
        None, row.dag_id, row.run_id, row.task_id, row.map_index, row.try_number, row.logical_date
    )
    # A deferred task's container goes on working, with the token that it was given.
    is_running = bool(row.is_latest) and row.state in ("running", "restarting", "deferred")
    has_started = row.state not in (None, "scheduled", "queued")
    stopped_at = row.end_date or (row.updated_at if has_started else None)
    return TaskTry(author, is_running, stopped_at, row._mapping, row.proof)


def has_succeeded(connection: Connection, ti_id: str) -> bool:
    """Also true for a try that succeeded and was then cleared."""
    row = _try_row(connection, UUID(ti_id))
    return row is not None and row.state == "success"


def _try_row(connection: Connection, ti_id: UUID) -> Any:
    values = {"ti_id": ti_id, "ti_id_text": str(ti_id)}
    return next(filter(None, (connection.execute(query, values).first() for query in _TRIES)), None)


def dag_teams(connection: Connection, dag_ids: Iterable[str]) -> dict[str, str | None]:
    """The team, if any, of each of those DAGs that exists."""
    return {
        row.dag_id: row.team_name
        for batch in batches(filter(_fits_id_column, dag_ids))
        for row in _teams(connection, batch)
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
