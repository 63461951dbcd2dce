"""
When each note was last given to a task, and when it was last *used*: given for any reason but as filler.

These have tables of their own, so a load locks no scope or entry.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from functools import lru_cache

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, batches, insert_if_absent
from airflow_agent_memory.store.tables.health import last_use
from airflow_agent_memory.store.tables.notes import last_read

# Every load moves its notes' times, so that is one statement where a database can do it in one.
_MARK = {
    # Postgres runs `moved` last, as nothing reads it, so no row is locked while the insert waits. The insert
    # leaves out stored rows, since it would wait for a locked one. With arrays, planning is quicker.
    "postgresql": """
        WITH stored AS (SELECT ARRAY(SELECT note_id FROM {table} WHERE note_id = ANY(ARRAY({ids}))) AS ids),
        moved AS (
            UPDATE {table} SET {time} = :at WHERE note_id = ANY(ARRAY(
                SELECT note_id FROM {table}
                WHERE note_id = ANY(CAST((SELECT ids FROM stored) AS varchar[])) AND {time} < :before
                FOR UPDATE SKIP LOCKED
            ))
        )
        INSERT INTO {table} (note_id, {time})
        SELECT id, :at FROM ({ids}) AS given (id) WHERE id <> ALL(CAST((SELECT ids FROM stored) AS varchar[]))
        ON CONFLICT DO NOTHING
    """.replace("{ids}", "SELECT json_array_elements_text(CAST(:ids AS json))"),
    # Without the first WHERE, SQLite would read ON as part of a join.
    "sqlite": """
        INSERT INTO {table} (note_id, {time}) SELECT value, :at FROM json_each(:ids) WHERE 1
        ON CONFLICT (note_id) DO UPDATE SET {time} = :at WHERE {time} < :before
    """,
}


class LastTimes:
    """
    One time for each note, which only moves forward, and only by more than ``precision``.

    Move times once in a transaction, as its last step, and reads before uses. Only a note's first time can
    wait for another transaction, and those go in one order, so there is no deadlock. A row that is locked is
    skipped: another transaction is giving it nearly the same time.
    """

    def __init__(self, column: sa.Column[datetime], precision: timedelta = timedelta()) -> None:
        self._column, self._precision = column, precision
        note_id = column.table.c.note_id
        of_notes = note_id.in_(sa.bindparam("ids", expanding=True))
        self._times = sa.select(note_id, column).where(of_notes)
        behind = sa.select(note_id).where(of_notes, column < sa.bindparam("at"))
        self._unlocked = behind.with_for_update(skip_locked=True)
        self._update = column.table.update().where(of_notes)

    def times(self, connection: Connection, note_ids: Iterable[str]) -> dict[str, datetime]:
        found = (connection.execute(self._times, {"ids": batch}) for batch in batches(note_ids))
        return {note_id: at for rows in found for note_id, at in rows}

    def due(self, connection: Connection, note_ids: Collection[str], at: datetime) -> list[str]:
        """The notes whose times :meth:`mark` would move."""
        stored = self.times(connection, note_ids)
        return [one for one in note_ids if one not in stored or stored[one] + self._precision < at]

    def mark(self, connection: Connection, note_ids: Collection[str], at: datetime) -> None:
        """Move the notes' times forward to one time."""
        if connection.dialect.name in _MARK and len(ids := list(batches(sorted(note_ids)))) == 1:
            values = {"ids": json.dumps(ids[0]), "at": at, "before": at - self._precision}
            connection.execute(_marking(self._column, connection.dialect), values)
        else:
            self.advance(connection, dict.fromkeys(note_ids, at))

    def advance(self, connection: Connection, new: Mapping[str, datetime]) -> None:
        """Move each note's time forward to its own."""
        name, stored = self._column.name, self.times(connection, new)
        if first := [{"note_id": one, name: new[one]} for one in sorted(new.keys() - stored.keys())]:
            insert_if_absent(connection, self._column.table, *first)
        behind = defaultdict(list)
        for note_id, at in stored.items():
            if at + self._precision < new[note_id]:
                behind[new[note_id]].append(note_id)
        for at, note_ids in behind.items():
            for batch in batches(note_ids):
                if unlocked := self._lock_unlocked(connection, batch, at):
                    connection.execute(self._update, {"ids": unlocked, name: at})

    def _lock_unlocked(self, connection: Connection, note_ids: list[str], at: datetime) -> Sequence[str]:
        if connection.dialect.name == "sqlite":  # It has one writer at a time.
            return note_ids
        return connection.scalars(self._unlocked, {"ids": note_ids, "at": at}).all()


@lru_cache(maxsize=8)
def _marking(column: sa.Column[datetime], dialect: sa.Dialect) -> sa.TextClause:
    table = dialect.identifier_preparer.format_table(column.table)
    statement = sa.text(_MARK[dialect.name].format(table=table, time=column.name))
    return statement.bindparams(*(sa.bindparam(name, type_=column.type) for name in ("at", "before")))


_reads = LastTimes(last_read.c.read_at)
times, mark, advance = _reads.times, _reads.mark, _reads.advance

#: Use is judged in days, so it is written at most once an hour.
uses = LastTimes(last_use.c.used_at, precision=timedelta(hours=1))
