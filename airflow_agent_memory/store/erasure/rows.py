"""Reading any table in pages, finding what its rows belong to, and changing them by key."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa

from airflow_agent_memory.store import database
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.erasure.columns import SearchedTable

Row: TypeAlias = Mapping[str, Any]

_PAGE_ROWS = 200
# Most rows of Airflow's tables are not ours, so one statement looks at no more than this many.
_WINDOW_ROWS = 50_000


def pages(source: SearchedTable) -> Iterator[list[Row]]:
    """The rows in order of their key, without times and binary data. No connection is held between pages."""
    keys = list(source.table.primary_key)
    after: Sequence[Any] | None = None
    while True:
        rest = sa.true() if after is None else _is_after(keys, after)
        query, end = _select(source.table).where(rest), None
        with database.reading() as connection:
            if source.ours is not None:
                [key] = keys
                end = connection.scalar(
                    sa.select(key).where(rest).order_by(key).offset(_WINDOW_ROWS).limit(1)
                )
                query = query.where(source.ours, sa.true() if end is None else key <= end)
            page = _fetch(connection, query.order_by(*keys).limit(_PAGE_ROWS))
        if page:
            yield page
        if len(page) == _PAGE_ROWS:
            after = [page[-1][key.name] for key in keys]
        elif end is None:
            return
        else:
            after = [end]


def locked(connection: Connection, source: SearchedTable, seen: Sequence[Row]) -> list[Row]:
    """Those rows as they are now, locked. Deleted ones are left out."""
    table = source.table
    query = _select(table).where(_is_among(table, seen)).order_by(*table.primary_key)
    return _fetch(connection, query.with_for_update())


def update(connection: Connection, source: SearchedTable, row: Row, values: Mapping[str, Any]) -> None:
    where = (key == row[key.name] for key in source.table.primary_key)
    connection.execute(source.table.update().where(*where).values(values))


def last_id(connection: Connection, source: SearchedTable) -> int:
    return connection.scalar(sa.select(sa.func.max(source.table.c.id))) or 0


def parents(source: SearchedTable) -> dict[str, sa.Column[Any]]:
    """For each column that refers to a row of ours, the column that it refers to."""
    return _parents(source.table) if source.ours is None else {}


def ancestry(connection: Connection, key: sa.Column[Any], value: object) -> dict[str, Row]:
    """By the name of their table: that row, the rows that it refers to, and so on."""
    found: dict[str, Row] = {}
    for row in _fetch(connection, _select(key.table).where(key == value)):
        found[key.table.name] = row
        for name, parent in _parents(key.table).items():
            found |= ancestry(connection, parent, row[name])
    return found


def _parents(table: sa.Table) -> dict[str, sa.Column[Any]]:
    return {key.parent.name: key.column for key in table.foreign_keys}


def _select(table: sa.Table) -> sa.Select[Any]:
    # Parsing every row's times would take longer than searching it.
    kinds = (sa.String, sa.Integer, sa.Boolean)
    return sa.select(*(one for one in table.c if isinstance(one.type, kinds) or one.name == "expires_at"))


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Row]:
    result = connection.execute(query)
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result.all()]


def _is_among(table: sa.Table, some: Sequence[Row]) -> sa.ColumnElement[bool]:
    first, *rest = keys = list(table.primary_key)
    if not rest:
        return first.in_([row[first.name] for row in some])
    return sa.or_(*(sa.and_(*(key == row[key.name] for key in keys)) for row in some))


def _is_after(keys: Sequence[sa.Column[Any]], values: Sequence[Any]) -> sa.ColumnElement[bool]:
    # MySQL uses no index to compare tuples.
    is_greater: sa.ColumnElement[bool] = keys[0] > values[0]
    if len(keys) == 1:
        return is_greater
    return sa.and_(keys[0] >= values[0], sa.or_(is_greater, _is_after(keys[1:], values[1:])))
