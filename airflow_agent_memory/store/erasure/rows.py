"""Reading any table in pages, finding what its rows belong to, and changing or deleting them by key."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa

from airflow_agent_memory.store import database
from airflow_agent_memory.store.database import Connection

Row: TypeAlias = Mapping[str, Any]

_PAGE_ROWS = 200
# Most rows of Airflow's tables are not ours, so one statement looks at no more than this many.
_WINDOW_ROWS = 50_000


def pages(
    table: sa.Table, where: sa.ColumnElement[bool] | None = None, *, is_sparse: bool = False
) -> Iterator[Sequence[Row]]:
    """The rows in order of their key, without binary columns. No connection is held between pages."""
    keys = list(table.primary_key)
    after: Sequence[Any] | None = None
    while True:
        rest = sa.true() if after is None else _is_after(keys, after)
        query = _select(table).where(rest, sa.true() if where is None else where)
        with database.reading() as connection:
            end = None
            if is_sparse:
                [key] = keys
                end = connection.scalar(
                    sa.select(key).where(rest).order_by(key).offset(_WINDOW_ROWS).limit(1)
                )
                query = query if end is None else query.where(key <= end)
            page = _fetch(connection, query.order_by(*keys).limit(_PAGE_ROWS))
        if page:
            yield page
        if len(page) == _PAGE_ROWS:
            after = [page[-1][key.name] for key in keys]
        elif end is None:
            return
        else:
            after = [end]


def locked(connection: Connection, table: sa.Table, seen: Sequence[Row]) -> list[Row]:
    """Those rows as they are now, locked. Deleted ones are left out."""
    return _fetch(connection, _select(table).where(_is_among(table, seen)).with_for_update())


def update(connection: Connection, table: sa.Table, row: Row, values: Mapping[str, Any]) -> None:
    connection.execute(table.update().where(*(key == row[key.name] for key in table.primary_key)), values)


def delete(connection: Connection, table: sa.Table, some: Sequence[Row]) -> None:
    connection.execute(table.delete().where(_is_among(table, some)))


def parent(connection: Connection, key: sa.Column[Any], value: object) -> Row | None:
    return next(iter(_fetch(connection, _select(key.table).where(key == value))), None)


def _select(table: sa.Table) -> sa.Select[Any]:
    return sa.select(*(column for column in table.c if not isinstance(column.type, sa.LargeBinary)))


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Row]:
    result = connection.execute(query)
    names = list(result.keys())
    return [dict(zip(names, row, strict=True)) for row in result]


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
