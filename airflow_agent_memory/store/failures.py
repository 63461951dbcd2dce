"""Kinds of task failure. Locking a kind's row serialises the changes to its counts, tries and fixes."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from airflow_agent_memory.core.failures.report import NO_TEXT
from airflow_agent_memory.core.scope import SHARED_PREFIX
from airflow_agent_memory.store.database import Connection, insert_if_absent
from airflow_agent_memory.store.retention import RowSet
from airflow_agent_memory.store.tables.failures import failure as table
from airflow_agent_memory.store.tables.failures import fix
from airflow_agent_memory.store.tables.notes import proposal, scope

Order = Literal["count", "recent"]
#: A ``checked_revision`` that is behind every scope's revision.
UNCHECKED = -1


@dataclass(frozen=True, slots=True, kw_only=True)
class FailureKind:
    """All failures of one task that have one signature."""

    id: str
    dag_id: str
    task_id: str
    signature: str
    team: str | None = None
    error: str
    count: int = 0
    retried: int = 0
    cured: int = 0
    first_seen: datetime
    last_seen: datetime
    #: The count of each recent day, by its ISO date.
    days: dict[str, int] = field(default_factory=dict)
    has_fix: bool = False
    checked_revision: int = UNCHECKED


@dataclass(frozen=True, slots=True)
class KindFilter:
    dag_ids: Collection[str]
    unfixed: bool = False
    #: Leaves out the kinds that have a proposal, whether it waits or was rejected, or have no text yet.
    unproposed: bool = False
    new_since: datetime | None = None


_NAMES = [one.name for one in fields(FailureKind)]
_LACKS_FIX = table.c.has_fix == sa.false()


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[FailureKind]:
    rows = connection.execute(query).mappings()
    return [FailureKind(**{**row, "days": json.loads(row["days"])}) for row in rows]


def _encoded(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: json.dumps(value) if name == "days" else value for name, value in values.items()}


def _same_as(kind: FailureKind) -> sa.Select[Any]:
    names = ("dag_id", "task_id", "signature")
    return table.select().where(*(table.c[name] == getattr(kind, name) for name in names))


def get(connection: Connection, failure_id: str, *, lock: bool = False) -> FailureKind | None:
    query = table.select().where(table.c.id == failure_id)
    return next(iter(_fetch(connection, query.with_for_update() if lock else query)), None)


def find(connection: Connection, like: FailureKind, *, lock: bool = False) -> FailureKind | None:
    """The stored kind with that DAG, task and signature."""
    query = _same_as(like)
    return next(iter(_fetch(connection, query.with_for_update() if lock else query)), None)


def lock_or_add(connection: Connection, new: FailureKind) -> FailureKind:
    """Lock the kind with that DAG, task and signature. If there is none, ``new`` is stored first."""
    while (kind := find(connection, new, lock=True)) is None:
        insert_if_absent(connection, table, _encoded({name: getattr(new, name) for name in _NAMES}))
    return kind


def update(connection: Connection, failure_id: str, **values: Any) -> None:
    connection.execute(table.update().where(table.c.id == failure_id), _encoded(values))


def delete(connection: Connection, failure_id: str) -> None:
    connection.execute(table.delete().where(table.c.id == failure_id))


def _matches(wanted: KindFilter) -> list[sa.ColumnElement[bool]]:
    where: list[sa.ColumnElement[bool]] = [table.c.dag_id.in_(sorted(wanted.dag_ids))]
    if wanted.unfixed:
        where.append(_LACKS_FIX)
    if wanted.unproposed:
        proposed = sa.select(fix.c.id).join(proposal, proposal.c.id == fix.c.target_id)
        is_open = proposal.c.status.in_(("pending", "rejected"))
        where.append(~proposed.where(fix.c.failure_id == table.c.id, is_open).exists())
        where.append(table.c.error != NO_TEXT)
    if wanted.new_since:
        where.append(table.c.first_seen >= wanted.new_since)
    return where


def page(
    connection: Connection, wanted: KindFilter, order: Order, limit: int, offset: int
) -> list[FailureKind]:
    """By count, those with no fix come first."""
    by_count = (table.c.has_fix, table.c["count"].desc()) if order == "count" else ()
    query = table.select().where(*_matches(wanted)).order_by(*by_count, table.c.last_seen.desc(), table.c.id)
    return _fetch(connection, query.limit(limit).offset(offset))


def total(connection: Connection, wanted: KindFilter) -> int:
    query = sa.select(sa.func.count()).select_from(table).where(*_matches(wanted))
    return connection.execute(query).scalar_one()


def with_signature(
    connection: Connection, signature: str, dag_ids: Collection[str], limit: int
) -> list[FailureKind]:
    query = table.select().where(table.c.signature == signature, *_matches(KindFilter(dag_ids)))
    return _fetch(connection, query.order_by(table.c.last_seen.desc()).limit(limit))


def of_dag(connection: Connection, dag_id: str) -> list[FailureKind]:
    return _fetch(connection, table.select().where(table.c.dag_id == dag_id).order_by(table.c.id))


def last_known_teams(connection: Connection, dag_id: str | None = None) -> dict[str, str | None]:
    """For each DAG that has failures, or only for that one."""
    query = sa.select(table.c.dag_id, table.c.team).group_by(table.c.dag_id, table.c.team)
    if dag_id is not None:
        query = query.where(table.c.dag_id == dag_id)
    rows = connection.execute(query.order_by(sa.func.max(table.c.last_seen)))
    return {row.dag_id: row.team for row in rows}


def unfixed_counts(connection: Connection, dag_id: str | None = None) -> dict[str, int]:
    query = sa.select(table.c.dag_id, sa.func.count()).where(_LACKS_FIX).group_by(table.c.dag_id)
    rows = connection.execute(query if dag_id is None else query.where(table.c.dag_id == dag_id))
    return {dag_id: count for dag_id, count in rows}  # noqa: C416 - a result is no plain iterable to dict()


def latest_revision(connection: Connection) -> int:
    """Revision ids rise over all scopes together."""
    return connection.scalar(sa.select(sa.func.max(scope.c.revision))) or 0


def unchecked(connection: Connection, limit: int) -> list[FailureKind]:
    """Kinds whose ``has_fix`` is older than a change to their DAG's, a shared or the global memory."""
    is_common = (scope.c.dag_id == "") | scope.c.dag_id.startswith(SHARED_PREFIX)
    common = connection.scalar(sa.select(sa.func.max(scope.c.revision)).where(is_common)) or 0
    with_own = table.outerjoin(scope, (scope.c.dag_id == table.c.dag_id) & (scope.c.partition_key == ""))
    is_behind = (table.c.checked_revision < common) | (table.c.checked_revision < scope.c.revision)
    query = sa.select(table.c.id).select_from(with_own).where(is_behind).order_by(table.c.checked_revision)
    ids = connection.scalars(query.limit(limit)).all()
    return _fetch(connection, table.select().where(table.c.id.in_(ids))) if ids else []


def surplus(connection: Connection, dag_id: str, most: int, newest: str) -> RowSet:
    """The kinds past a DAG's limit: the least recent, and those with a fix only after the others."""
    others = sa.select(table.c.id).where(table.c.dag_id == dag_id, table.c.id != newest)
    kept_first = others.order_by(table.c.has_fix.desc(), table.c.last_seen.desc())
    return RowSet(table.c.id, table.c.id.in_(connection.scalars(kept_first).all()[max(most - 1, 0) :]))


def old(before: datetime) -> RowSet:
    return RowSet(table.c.id, table.c.last_seen < before)
