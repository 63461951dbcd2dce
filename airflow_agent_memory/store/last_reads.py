"""When each note was last given to a task. It has its own table, so a load locks no scope or entry."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.store.database import Connection, batches, insert_if_absent
from airflow_agent_memory.store.tables.notes import last_read

_OF_NOTES = last_read.c.note_id.in_(sa.bindparam("ids", expanding=True))
_TIMES = sa.select(last_read).where(_OF_NOTES)
_UNLOCKED = (
    sa.select(last_read.c.note_id)
    .where(_OF_NOTES, last_read.c.read_at < sa.bindparam("at"))
    .with_for_update(skip_locked=True)
)
_UPDATE = last_read.update().where(_OF_NOTES)


def times(connection: Connection, note_ids: Iterable[str]) -> dict[str, datetime]:
    found = (connection.execute(_TIMES, {"ids": batch}) for batch in batches(note_ids))
    return {note_id: read_at for rows in found for note_id, read_at in rows}


def advance(connection: Connection, new: Mapping[str, datetime]) -> None:
    """
    Move the notes' times forward. Call it once in a transaction, as its last step.

    Only a note's first read can wait for another transaction, and those go in one order, so loads cannot
    deadlock. A row that is locked is skipped: another load is giving it nearly the same time.
    """
    old = times(connection, new)
    first = [{"note_id": note_id, "read_at": new[note_id]} for note_id in sorted(new.keys() - old.keys())]
    if first:
        insert_if_absent(connection, last_read, *first)
    by_time = defaultdict(list)
    for note_id, read_at in old.items():
        if read_at < new[note_id]:
            by_time[new[note_id]].append(note_id)
    for read_at, note_ids in by_time.items():
        for batch in batches(note_ids):
            if unlocked := connection.scalars(_UNLOCKED, {"ids": batch, "at": read_at}).all():
                connection.execute(_UPDATE, {"ids": unlocked, "read_at": read_at})
