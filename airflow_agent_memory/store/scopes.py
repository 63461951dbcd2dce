"""The row that names a scope and holds its totals. Locking it serialises the scope's writers."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection, Lookup, insert_if_absent
from airflow_agent_memory.store.tables.notes import scope as table


@dataclass(frozen=True, slots=True)
class ScopeState:
    """A scope at one moment. The defaults describe one that was never written."""

    scope: Scope
    id: int = 0
    team: str | None = None
    generation: str = ""
    revision: int = 0
    kept_from: int = 0
    note_count: int = 0
    size: int = 0
    last_position: int = 0
    updated_at: datetime | None = None
    revision_count: int = 0


@dataclass(frozen=True, slots=True)
class Totals:
    """Global or a shared memory, or a DAG's with its partitions that are not empty."""

    note_count: int = 0
    size: int = 0
    updated_at: datetime | None = None
    partitions: int = 0


#: The columns that identify a scope. A query that selects them can pass its rows to ``scope_of``.
SCOPE_COLUMNS = (table.c.dag_id, table.c.partition_key)

_STATES = sa.select(*(table.c[field.name] for field in fields(ScopeState)[1:]), *SCOPE_COLUMNS)
_BY_NAME = _STATES.where(*(column == sa.bindparam(column.name) for column in SCOPE_COLUMNS))
_by_names = Lookup(_STATES, *SCOPE_COLUMNS)
_TEAMS = (
    sa.select(table.c.dag_id, table.c.team)
    .where(table.c.dag_id.in_(sa.bindparam("dag_ids", expanding=True)), table.c.team.is_not(None))
    .order_by(table.c.revision)
)
_LOCK = _BY_NAME.with_for_update()


def scope_of(row: Any) -> Scope:
    return Scope.from_owner(row.dag_id or "", row.partition_key or None)


def column_values(scope: Scope) -> dict[str, str]:
    return {"dag_id": scope.owner, "partition_key": scope.key or ""}


def is_among(readable: Iterable[Scope]) -> sa.ColumnElement[bool]:
    """Matches those scopes and all others that have the same permissions: the rest of their DAGs."""
    return table.c.dag_id.in_(sorted({scope.owner for scope in readable}))


def _state(row: Any) -> ScopeState:
    return ScopeState(scope_of(row), *row[: -len(SCOPE_COLUMNS)])


def get(connection: Connection, scope: Scope) -> ScopeState:
    row = connection.execute(_BY_NAME, column_values(scope)).first()
    return _state(row) if row else ScopeState(scope)


def get_chain(connection: Connection, chain: Sequence[Scope]) -> list[ScopeState]:
    """The states of several scopes, in the order given, from one query."""
    names = ([column_values(scope)[column.name] for scope in chain] for column in SCOPE_COLUMNS)
    found = {state.scope: state for state in map(_state, _by_names(connection, *names))}
    return [found.get(scope) or ScopeState(scope) for scope in chain]


def lock(connection: Connection, scope: Scope) -> ScopeState:
    """Lock the scope's row, creating it if needed. To avoid deadlocks, lock several in ``lock_order``."""
    name = column_values(scope)
    row = connection.execute(_LOCK, name).first()
    if row is None:
        counters = dict.fromkeys(("revision", "kept_from", "note_count", "size", "last_position"), 0)
        insert_if_absent(connection, table, {**name, **counters, "generation": _new_generation()})
        row = connection.execute(_LOCK, name).one()
    return _state(row)


def lock_again(connection: Connection, seen: ScopeState) -> ScopeState | None:
    """Lock a scope that was read earlier, even if it was renamed since. None if it is gone."""
    row = connection.execute(_STATES.where(table.c.id == seen.id).with_for_update()).first()
    return _state(row) if row else None


def lock_order(scope: Scope) -> tuple[str, ...]:
    return tuple(column_values(scope).values())


def all_states(connection: Connection, dag_id: str | None = None) -> list[ScopeState]:
    """Every scope that was ever written, or those of one DAG, in ``lock_order``."""
    query = _STATES if dag_id is None else _STATES.where(table.c.dag_id == dag_id)
    return sorted(map(_state, connection.execute(query)), key=lambda state: lock_order(state.scope))


def _is_partition(scope: Scope, only_filled: bool) -> sa.ColumnElement[bool]:
    if scope.kind != "dag":
        return sa.false()
    is_used = table.c.size > 0 if only_filled else table.c.revision > 0
    return (table.c.dag_id == scope.dag_id) & (table.c.partition_key > "") & is_used


def partition_page(
    connection: Connection, scope: Scope, limit: int, offset: int, only_filled: bool
) -> list[ScopeState]:
    query = _STATES.where(_is_partition(scope, only_filled)).order_by(table.c.partition_key)
    return [_state(row) for row in connection.execute(query.limit(limit).offset(offset))]


def partition_count(connection: Connection, scope: Scope, only_filled: bool) -> int:
    query = sa.select(sa.func.count()).select_from(table).where(_is_partition(scope, only_filled))
    return connection.execute(query).scalar_one()


def partition_keys(connection: Connection, scope: Scope, only_filled: bool) -> list[str]:
    return sorted(
        connection.scalars(sa.select(table.c.partition_key).where(_is_partition(scope, only_filled)))
    )


def totals(connection: Connection) -> dict[Scope, Totals]:
    query = sa.select(
        table.c.dag_id,
        sa.func.sum(table.c.note_count),
        sa.func.sum(table.c.size),
        sa.func.max(table.c.updated_at),
        sa.func.count(sa.func.nullif(table.c.partition_key, "")),
    )
    rows = connection.execute(query.where(table.c.size > 0).group_by(table.c.dag_id))
    return {
        Scope.from_owner(owner): Totals(int(notes), int(size), updated_at, keys)
        for owner, notes, size, updated_at, keys in rows
    }


def dags_with_memory(connection: Connection) -> list[str]:
    owners = connection.scalars(sa.select(table.c.dag_id).where(table.c.size > 0).distinct())
    return sorted(filter(None, (Scope.from_owner(owner).dag_id for owner in owners)))


def last_known_teams(connection: Connection, dag_ids: Sequence[str]) -> dict[str, str]:
    return {row.dag_id: row.team for row in connection.execute(_TEAMS, {"dag_ids": dag_ids})}


def update(connection: Connection, state: ScopeState, **values: Any) -> None:
    connection.execute(table.update().where(table.c.id == state.id), values)


def rename(connection: Connection, state: ScopeState, scope: Scope) -> None:
    update(connection, state, **column_values(scope), generation=_new_generation())


def delete_unwritten(connection: Connection, state: ScopeState) -> None:
    connection.execute(table.delete().where(table.c.id == state.id, table.c.revision == 0))


def invalidate_indexes(connection: Connection, state: ScopeState) -> None:
    update(connection, state, generation=_new_generation())


def _new_generation() -> str:
    return secrets.token_hex(16)
