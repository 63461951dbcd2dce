"""Finding the stored contents that may hold a text, and renaming a path. Changes need the agent's lock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from airflow_agent_memory.store import chunks, database, files
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.tables.held import held_file
from airflow_agent_memory.store.tables.workspace import chunk, file_proposal, file_read, file_version, piece

_CHUNKS_AT_ONCE = 200
_WITH_PATHS = (file_version, file_proposal, held_file, file_read)


@dataclass(frozen=True, slots=True)
class Waiting:
    """The content of a proposal or of a held change."""

    kind: Literal["proposal", "held change"]
    id: str
    path: str
    #: It is the arguments of an edit or of SQL, not a file.
    is_json: bool


def chunks_of(agent_id: int) -> Iterator[tuple[str, bytes]]:
    """Each digest with its bytes. No connection is held in between."""
    after = ""
    while True:
        query = sa.select(chunk.c.digest, chunk.c.data).where(
            chunk.c.agent_id == agent_id, chunk.c.digest > after
        )
        with database.reading() as connection:
            page = connection.execute(query.order_by(chunk.c.digest).limit(_CHUNKS_AT_ONCE)).all()
        yield from ((row.digest, row.data) for row in page)
        if len(page) < _CHUNKS_AT_ONCE:
            return
        after = page[-1][0]


def users_of(connection: Connection, agent_id: int, digests: Collection[str]) -> dict[str, set[range]]:
    """By owner, the ranges of its versions that have one of those chunks."""
    found: dict[str, set[range]] = defaultdict(set)
    query = sa.select(*piece.c["owner", "added", "removed"]).where(piece.c.agent_id == agent_id)
    for batch in batches(digests):
        for owner, added, removed in connection.execute(query.where(piece.c.digest.in_(batch))):
            found[owner].add(range(added, removed))
    return found


def paths(connection: Connection, agent_id: int) -> list[str]:
    """Also those that only a proposal, a held change or a run record names."""
    queries = (sa.select(one.c.path).where(one.c.agent_id == agent_id).distinct() for one in _WITH_PATHS)
    return sorted({path for query in queries for path in connection.scalars(query)})


def rename(connection: Connection, agent_id: int, old: str, new: str) -> None:
    for table in _WITH_PATHS:
        where = (table.c.agent_id == agent_id) & (table.c.path == old)
        connection.execute(table.update().where(where).values(path=new))
    chunks.rename_owner(connection, agent_id, files.owner_of(old), files.owner_of(new))


def rebase(connection: Connection, agent_id: int, path: str, old: str | None, new: str) -> None:
    """Keep the changes that wait from taking an erased text for someone's edit of the file."""
    for table in (file_proposal, held_file):
        where = (table.c.agent_id == agent_id) & (table.c.path == path) & (table.c.base == old)
        connection.execute(table.update().where(where).values(base=new))


def waiting(connection: Connection, agent_id: int) -> list[Waiting]:
    proposed = sa.select(*file_proposal.c["id", "path", "action"]).where(
        file_proposal.c.agent_id == agent_id, file_proposal.c.status == "pending"
    )
    held = sa.select(*held_file.c["id", "path"]).where(held_file.c.agent_id == agent_id)
    return [
        *(
            Waiting("proposal", one.id, one.path, one.action in ("edit", "sql"))
            for one in connection.execute(proposed).all()
        ),
        *(Waiting("held change", one.id, one.path, False) for one in connection.execute(held).all()),
    ]


def rewrite_waiting(connection: Connection, agent_id: int, one: Waiting, data: bytes, digest: str) -> None:
    chunks.drop_owner(connection, agent_id, one.id)
    chunks.put(connection, agent_id, one.id, 0, data)
    if one.kind == "proposal":  # Its digest stands for what was asked, so that a repeat is still one.
        connection.execute(file_proposal.update().where(file_proposal.c.id == one.id), {"size": len(data)})
    else:
        values = {"size": len(data), "digest": digest}
        connection.execute(held_file.update().where(held_file.c.id == one.id), values)
