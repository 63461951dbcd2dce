"""
When each note was last given to a task, and when it was last *used*: given for any reason but as filler.

These have tables of their own, so a load locks no scope or entry.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, batches, insert_if_absent
from airflow_agent_memory.store.tables.health import last_use
from airflow_agent_memory.store.tables.notes import last_read


class LastTimes:
    """One time for each note, which only moves forward, and only by more than ``precision``."""

    def __init__(self, column: sa.Column[datetime], precision: timedelta = timedelta()) -> None:
        self._table, self._name, self._precision = column.table, column.name, precision
        note_id = self._table.c.note_id
        of_notes = note_id.in_(sa.bindparam("ids", expanding=True))
        self._times = sa.select(note_id, column).where(of_notes)
        is_behind = column < sa.bindparam("at")
        self._behind = sa.select(note_id, is_behind).where(of_notes)
        self._unlocked = sa.select(note_id).where(of_notes, is_behind).with_for_update(skip_locked=True)
        self._update = self._table.update().where(of_notes)

    def times(self, connection: Connection, note_ids: Iterable[str]) -> dict[str, datetime]:
        found = (connection.execute(self._times, {"ids": batch}) for batch in batches(note_ids))
        return {note_id: at for rows in found for note_id, at in rows}

    def would_advance(self, connection: Connection, note_ids: Collection[str], at: datetime) -> bool:
        stored = self._is_behind(connection, note_ids, at)
        return any(stored.get(note_id, True) for note_id in note_ids)

    def advance(self, connection: Connection, new: Mapping[str, datetime]) -> None:
        """
        Move the notes' times forward. Call it once in a transaction, as its last step: reads, then uses.

        Only a note's first time can wait for another transaction, and those go in one order, so loads cannot
        deadlock. A row that is locked is skipped: another load is giving it nearly the same time.
        """
        by_time = defaultdict(list)
        for note_id, at in new.items():
            by_time[at].append(note_id)
        if len(by_time) == 1:
            stored = self._is_behind(connection, new, *by_time)
        else:
            stored = {one: at + self._precision < new[one] for one, at in self.times(connection, new).items()}
        first = [{"note_id": one, self._name: new[one]} for one in sorted(new.keys() - stored.keys())]
        if first:
            insert_if_absent(connection, self._table, *first)
        for at, note_ids in by_time.items():
            for batch in batches(filter(stored.get, note_ids)):
                if unlocked := self._lock_unlocked(connection, batch, at):
                    connection.execute(self._update, {"ids": unlocked, self._name: at})

    def _is_behind(self, connection: Connection, note_ids: Iterable[str], at: datetime) -> dict[str, bool]:
        """For the notes that have a time. The database compares, since reading times back is slow."""
        values = ({"ids": batch, "at": at - self._precision} for batch in batches(note_ids))
        return {
            note_id: behind
            for one in values
            for note_id, behind in connection.execute(self._behind, one).all()
        }

    def _lock_unlocked(self, connection: Connection, note_ids: list[str], at: datetime) -> Sequence[str]:
        if connection.dialect.name == "sqlite":  # It has one writer at a time.
            return note_ids
        return connection.scalars(self._unlocked, {"ids": note_ids, "at": at}).all()


_reads = LastTimes(last_read.c.read_at)
times, advance = _reads.times, _reads.advance

#: Use is judged in days, so most loads need not write it.
uses = LastTimes(last_use.c.used_at, precision=timedelta(hours=1))
