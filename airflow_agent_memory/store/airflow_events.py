"""What Airflow's own tables say about tries that ended: its audit log, their states, and people's notes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa
from airflow.models.log import Log
from airflow.models.taskinstance import TaskInstanceNote

from airflow_agent_memory import version_compat
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.failed_tries import TryPlace

_log, _note = (model.metadata.tables[model.__table__.key] for model in (Log, TaskInstanceNote))
_TRY_TABLES = version_compat.try_tables()
_instance, _instance_columns = _TRY_TABLES[0]
_IS_LATEST = sa.type_coerce(_instance_columns["is_latest"], sa.Boolean) == sa.true()
_PLACE = ("dag_id", "run_id", "task_id", "map_index", "try_number")


@dataclass(frozen=True, slots=True)
class TryEvent:
    id: int
    at: datetime
    place: TryPlace


@dataclass(frozen=True, slots=True)
class InstanceNote:
    #: Of the latest try.
    place: TryPlace
    text: str
    user_id: str
    written_at: datetime


def events(
    connection: Connection, names: Collection[str], since: datetime, after_id: int, limit: int
) -> list[TryEvent]:
    """In order of id."""
    # The expressions keep a planner on the index of the time: those of the event and the id span all history.
    query = sa.select(_log.c.id, _log.c.dttm, *_log.c[_PLACE]).where(
        _log.c.dttm >= since,
        sa.func.lower(_log.c.event).in_(names),
        _log.c.id + 0 > after_id,
        *(_log.c[name].is_not(None) for name in _PLACE),
    )
    rows = connection.execute(query.order_by(_log.c.id + 0).limit(limit))
    return [TryEvent(event_id, at, TryPlace(*place)) for event_id, at, *place in rows]


def event_names(connection: Connection, place: TryPlace, since: datetime) -> set[str]:
    where = (_log.c[name] == getattr(place, name) for name in _PLACE)
    return set(connection.scalars(sa.select(_log.c.event).where(*where, _log.c.dttm >= since)))


def failed_row(connection: Connection, place: TryPlace) -> sa.RowMapping | None:
    """The row of a try that failed, with its ``id`` and what ``version_compat.read_task_state`` needs."""
    for table, differing in _TRY_TABLES:
        columns: dict[str, Any] = {
            name: table.c[name] for name in ("dag_id", "run_id", "task_id", "try_number")
        }
        columns |= {name: column for name, column in differing.items() if name != "is_latest"}
        query = sa.select(*(column.label(name) for name, column in columns.items())).where(
            *(columns[name] == getattr(place, name) for name in _PLACE), table.c.state == "failed"
        )
        if row := connection.execute(query).mappings().first():
            return row
    return None


def latest_tries(
    connection: Connection, dag_id: str, run_id: str, task_id: str
) -> dict[int, tuple[int, str | None]]:
    """By map index, the number and state of each task instance's latest try."""
    query = sa.select(_instance_columns["map_index"], _instance.c.try_number, _instance.c.state).where(
        _instance.c.dag_id == dag_id, _instance.c.run_id == run_id, _instance.c.task_id == task_id, _IS_LATEST
    )
    return {map_index: (number, state) for map_index, number, state in connection.execute(query)}


def notes(connection: Connection, since: datetime, limit: int) -> list[InstanceNote]:
    """The notes that people wrote or changed, newest first."""
    place = (_instance_columns.get(name, _instance.c.get(name)) for name in _PLACE)
    query = sa.select(_note.c.content, _note.c.user_id, _note.c.updated_at, *place)
    query = query.join_from(_note, _instance, _note.c.ti_id == _instance.c.id).where(
        _note.c.updated_at >= since, _note.c.user_id.is_not(None), _note.c.content.is_not(None)
    )
    rows = connection.execute(query.order_by(_note.c.updated_at.desc()).limit(limit))
    return [InstanceNote(TryPlace(*place), text, user_id, at) for text, user_id, at, *place in rows]
