"""Dismissed health findings, and the counts of each scope's last check."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import scopes
from airflow_agent_memory.store.database import Connection, batches, insert_if_absent
from airflow_agent_memory.store.retention import RowSet
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.health import dismissal, health_check, last_use
from airflow_agent_memory.store.tables.notes import entry
from airflow_agent_memory.store.tables.notes import scope as scope_table

_COUNTS = {column.name.removesuffix("_count"): column for column in health_check.c if "_count" in column.name}
_CHECKS = scope_table.outerjoin(health_check)


@dataclass(frozen=True, slots=True)
class Dismissal:
    finding_id: str
    note_id: str
    dismissed_at: datetime


@dataclass(frozen=True, slots=True)
class Checked:
    """What the last check of a scope found, or those of a DAG and its partitions."""

    #: By kind of finding.
    counts: dict[str, int]
    #: False if some of the notes were not checked yet, or have changed since.
    is_current: bool


def dismissals(connection: Connection, state: ScopeState) -> list[Dismissal]:
    query = sa.select(*dismissal.c["finding_id", "note_id", "dismissed_at"])
    rows = connection.execute(query.where(dismissal.c.scope_id == state.id).order_by(dismissal.c.finding_id))
    return [Dismissal(*row) for row in rows]


def dismiss(connection: Connection, state: ScopeState, new: Iterable[Dismissal]) -> None:
    for batch in batches(new):
        rows = ({name: getattr(one, name) for name in Dismissal.__slots__} for one in batch)
        insert_if_absent(connection, dismissal, *({"scope_id": state.id, **row} for row in rows))


def undismiss(connection: Connection, state: ScopeState, finding_ids: Iterable[str]) -> None:
    for batch in batches(finding_ids):
        where = (dismissal.c.scope_id == state.id) & dismissal.c.finding_id.in_(batch)
        connection.execute(dismissal.delete().where(where))


def last_uses(connection: Connection, state: ScopeState) -> dict[str, datetime]:
    """Of the scope's live notes, by id."""
    query = sa.select(last_use).join(entry, entry.c.note_id == last_use.c.note_id)
    query = query.where(entry.c.scope_id == state.id, entry.c.removed_revision == NEVER)
    return dict(sorted((row.note_id, row.used_at) for row in connection.execute(query)))


def drop_notes(connection: Connection, note_ids: Iterable[str]) -> None:
    """Delete what is kept about notes that were erased."""
    for batch in batches(note_ids):
        for table in (dismissal, last_use):
            connection.execute(table.delete().where(table.c.note_id.in_(batch)))


def of_removed_notes(before: datetime) -> list[RowSet]:
    """For ``clean``. A live note's last use and dismissals stay, however old they are."""

    def old_rows(time: sa.Column[datetime]) -> RowSet:
        note_id = time.table.c.note_id
        is_live = sa.exists().where(entry.c.note_id == note_id, entry.c.removed_revision == NEVER)
        return RowSet(note_id, (time < before) & ~is_live)

    return [old_rows(last_use.c.used_at), old_rows(dismissal.c.dismissed_at)]


def _is_current(since: datetime) -> sa.ColumnElement[bool]:
    return (health_check.c.revision == scope_table.c.revision) & (health_check.c.checked_at >= since)


def has_check(connection: Connection, state: ScopeState, counts: Mapping[str, int], since: datetime) -> bool:
    same = (column == counts[kind] for kind, column in _COUNTS.items())
    query = sa.select(scope_table.c.id).select_from(_CHECKS).where(scope_table.c.id == state.id)
    return connection.scalar(query.where(_is_current(since), *same)) is not None


def save_check(connection: Connection, state: ScopeState, counts: Mapping[str, int], at: datetime) -> None:
    """The scope must be locked, so that it cannot be deleted meanwhile."""
    values = {column.name: counts[kind] for kind, column in _COUNTS.items()}
    values_of_row = {"scope_id": state.id, "revision": state.revision, "checked_at": at, **values}
    connection.execute(health_check.delete().where(health_check.c.scope_id == state.id))
    connection.execute(health_check.insert(), values_of_row)


def totals(connection: Connection, owners: Sequence[Scope], since: datetime) -> dict[Scope, Checked]:
    """For each of those scopes with its partitions, if any of them was checked."""
    outdated = sa.func.sum(sa.case((_is_current(since), 0), else_=1))
    query = (
        sa.select(scope_table.c.dag_id, outdated, *map(sa.func.sum, _COUNTS.values()))
        .select_from(_CHECKS)
        .where(scopes.is_among(owners), scope_table.c.note_count > 0)
        .group_by(scope_table.c.dag_id)
    )
    return {
        Scope.from_owner(owner): Checked(dict(zip(_COUNTS, map(int, counts), strict=True)), not stale)
        for owner, stale, *counts in connection.execute(query)
        if counts[0] is not None
    }


def partitions_with_findings(
    connection: Connection, scope: Scope, since: datetime, limit: int
) -> dict[Scope, Checked]:
    total = sum(_COUNTS.values(), start=sa.literal(0, sa.Integer))
    query = (
        sa.select(*scopes.SCOPE_COLUMNS, sa.case((_is_current(since), 1), else_=0), *_COUNTS.values())
        .select_from(_CHECKS)
        .where(scopes.is_among([scope]), scope_table.c.partition_key > "", scope_table.c.note_count > 0)
        .where(total > 0)
        .order_by(total.desc(), scope_table.c.partition_key)
    )
    return {
        scopes.scope_of(row): Checked(dict(zip(_COUNTS, row[3:], strict=True)), bool(row[2]))
        for row in connection.execute(query.limit(limit))
    }


def outdated(
    connection: Connection, owners: Sequence[Scope], since: datetime, most_notes: int, limit: int
) -> list[Scope]:
    """Small scopes and partitions that need a check: first those that never had one, then the oldest."""
    is_new = health_check.c.scope_id.is_(None)
    query = (
        sa.select(*scopes.SCOPE_COLUMNS)
        .select_from(_CHECKS)
        .where(scopes.is_among(owners), scope_table.c.note_count.between(1, most_notes))
        .where(is_new | ~_is_current(since))
        .order_by(sa.case((is_new, 0), else_=1), health_check.c.checked_at, scope_table.c.partition_key)
    )
    return [scopes.scope_of(row) for row in connection.execute(query.limit(limit))]
