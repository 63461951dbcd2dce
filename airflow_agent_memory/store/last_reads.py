"""
When each note was last given to a task, and when it was last *used*: given for any reason but as filler.

These have tables of their own, so a load locks no scope or entry.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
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
        self._unlocked = (
            sa.select(note_id).where(of_notes, column < sa.bindparam("at")).with_for_update(skip_locked=True)
        )
        self._update = self._table.update().where(of_notes)

    def times(self, connection: Connection, note_ids: Iterable[str]) -> dict[str, datetime]:
        found = (connection.execute(self._times, {"ids": batch}) for batch in batches(note_ids))
        return {note_id: at for rows in found for note_id, at in rows}

    def would_advance(self, connection: Connection, new: Mapping[str, datetime]) -> bool:
        old = self.times(connection, new)
        return any(note_id not in old or old[note_id] + self._precision < at for note_id, at in new.items())

    def advance(self, connection: Connection, new: Mapping[str, datetime]) -> None:
        """
        Move the notes' times forward. Call it once in a transaction, as its last step: reads, then uses.

        Only a note's first time can wait for another transaction, and those go in one order, so loads cannot
        deadlock. A row that is locked is skipped: another load is giving it nearly the same time.
        """
        old = self.times(connection, new)
        first = [
            {"note_id": note_id, self._name: new[note_id]} for note_id in sorted(new.keys() - old.keys())
        ]
        if first:
            insert_if_absent(connection, self._table, *first)
        by_time = defaultdict(list)
        for note_id, at in old.items():
            if at + self._precision < new[note_id]:
                by_time[new[note_id]].append(note_id)
        for at, note_ids in by_time.items():
            for batch in batches(note_ids):
                if unlocked := connection.scalars(self._unlocked, {"ids": batch, "at": at}).all():
                    connection.execute(self._update, {"ids": unlocked, self._name: at})


_reads = LastTimes(last_read.c.read_at)
times, advance = _reads.times, _reads.advance

#: Use is judged in days, so most loads need not write it.
uses = LastTimes(last_use.c.used_at, precision=timedelta(hours=1))
