"""
File contents, in chunks that are deduplicated within an agent. Changes need the agent's lock.

A *piece* puts a chunk at a position in the content of an *owner*, such as a file, for a range of versions.
"""

from __future__ import annotations

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.tables.workspace import chunk, piece

# Four of SQLite's pages. An inserted row changes a few pages, and only their chunks are stored again.
_CHUNK_BYTES = 16 * 1024
_PIECE_ROW_BYTES = 256
_CHUNKS_PER_INSERT = 100


def put(
    connection: Connection,
    agent_id: int,
    owner: str,
    version: int,
    data: bytes | bytearray,
    unchanged: int = 0,
) -> int:
    """
    Make ``data`` the owner's content from this version on. Returns the bytes moved to history.

    :param unchanged: how many bytes at the start are known to be stored already, and need no comparing.
    """
    first = unchanged // _CHUNK_BYTES
    view = memoryview(data[first * _CHUNK_BYTES :])
    starts = range(0, len(view), _CHUNK_BYTES)
    parts = {place: view[start : start + _CHUNK_BYTES] for place, start in enumerate(starts, first)}
    digests = {place: hashlib.sha256(part).hexdigest() for place, part in parts.items()}
    live = _of(agent_id, owner) & (piece.c.removed == NEVER) & (piece.c.place >= first)
    held = connection.execute(sa.select(piece.c.place, piece.c.digest, piece.c.size).where(live)).all()
    stale = [row for row in held if digests.get(row.place) != row.digest]
    for places in batches(row.place for row in stale):
        connection.execute(piece.update().where(live, piece.c.place.in_(places)), {"removed": version})

    fresh = sorted(digests.items() - {(row.place, row.digest) for row in held})
    shared = {"agent_id": agent_id, "owner": owner, "added": version, "removed": NEVER}
    for batch in batches(fresh, _CHUNKS_PER_INSERT):
        _add_chunks(connection, agent_id, {digest: parts[place] for place, digest in batch})
        rows = [{"place": place, "digest": digest, "size": len(parts[place])} for place, digest in batch]
        connection.execute(piece.insert(), [shared | row for row in rows])
    return sum(row.size + _PIECE_ROW_BYTES for row in stale)


def get(connection: Connection, agent_id: int, owner: str, version: int) -> bytes:
    """The content at that version. It is incomplete if the version has been dropped."""
    return get_many(connection, agent_id, [owner], version).get(owner, b"")


def get_many(
    connection: Connection, agent_id: int, owners: Collection[str], version: int
) -> dict[str, bytes]:
    query = (
        sa.select(piece.c.owner, piece.c.place, chunk.c.data)
        .join(chunk, (chunk.c.agent_id == piece.c.agent_id) & (chunk.c.digest == piece.c.digest))
        .where(piece.c.agent_id == agent_id, piece.c.added <= version, piece.c.removed > version)
    )
    parts = defaultdict(list)
    for batch in batches(owners):
        for owner, place, data in connection.execute(query.where(piece.c.owner.in_(batch))):
            parts[owner].append((place, data))
    # Sorted in Python, because ORDER BY would make the database sort the chunks' data on disk.
    return {owner: b"".join(data for _, data in sorted(placed)) for owner, placed in parts.items()}


def written(
    connection: Connection, agent_id: int, owner: str, since: int
) -> Iterator[tuple[int, int, bytes]]:
    """The version, offset and bytes of each chunk written from ``since`` on, and of all that it has."""
    query = (
        sa.select(piece.c.added, piece.c.place, chunk.c.data)
        .join(chunk, (chunk.c.agent_id == piece.c.agent_id) & (chunk.c.digest == piece.c.digest))
        .where(_of(agent_id, owner), piece.c.removed > since)
    )
    for added, place, data in connection.execute(query):
        yield max(added, since), place * _CHUNK_BYTES, data


def rewrite(
    connection: Connection, agent_id: int, owner: str, version: int, until: int, data: bytes, is_oldest: bool
) -> None:
    """
    Change the content that the owner had from ``version`` to just before ``until``, and no other.

    :param is_oldest: No earlier version is kept, so nothing of the old content need stay for one.
    """
    starts = range(0, len(data), _CHUNK_BYTES)
    parts = [memoryview(data)[start : start + _CHUNK_BYTES] for start in starts]
    digests = {place: hashlib.sha256(part).hexdigest() for place, part in enumerate(parts)}
    covering = _of(agent_id, owner) & (piece.c.added <= version) & (piece.c.removed > version)
    ending = _of(agent_id, owner) & (piece.c.removed == version)
    held = connection.execute(piece.select().where(covering)).all()
    stale = [row for row in held if digests.get(row.place) != row.digest]
    fresh = digests.items() - {(row.place, row.digest) for row in held}
    # What the version before has too is not stored twice.
    continued = fresh & {(row.place, row.digest) for row in connection.execute(piece.select().where(ending))}

    for places in batches(row.place for row in stale):
        connection.execute(piece.delete().where(covering, piece.c.place.in_(places)))
    for places in batches(place for place, _ in continued):
        connection.execute(piece.update().where(ending, piece.c.place.in_(places)), {"removed": until})
    rows = [row._asdict() | {"removed": version} for row in stale if row.added < version and not is_oldest]
    rows += [row._asdict() | {"added": until} for row in stale if row.removed > until]
    shared = {"agent_id": agent_id, "owner": owner, "added": version, "removed": until}
    for batch in batches(sorted(fresh - continued), _CHUNKS_PER_INSERT):
        _add_chunks(connection, agent_id, {digest: parts[place] for place, digest in batch})
        rows += [shared | {"place": at, "digest": digest, "size": len(parts[at])} for at, digest in batch]
    if rows:
        connection.execute(piece.insert(), rows)
    _drop_unused(connection, agent_id, {row.digest for row in stale})


def retired_by(connection: Connection, agent_id: int, owner: str, version: int) -> int:
    """The bytes that this version moved to history, as ``put`` counts them."""
    total = sa.select(sa.func.sum(piece.c.size + _PIECE_ROW_BYTES))
    return int(connection.scalar(total.where(_of(agent_id, owner), piece.c.removed == version)) or 0)


def rename_owner(connection: Connection, agent_id: int, old: str, new: str) -> None:
    connection.execute(piece.update().where(_of(agent_id, old)).values(owner=new))


def drop_owner(connection: Connection, agent_id: int, owner: str) -> None:
    _drop(connection, agent_id, _of(agent_id, owner))


def drop_history(connection: Connection, agent_id: int, through: int) -> None:
    """Drop the pieces that were replaced at or before version ``through``, and any unused chunks."""
    _drop(connection, agent_id, (piece.c.agent_id == agent_id) & (piece.c.removed <= through))


def _of(agent_id: int, owner: str) -> sa.ColumnElement[bool]:
    return (piece.c.agent_id == agent_id) & (piece.c.owner == owner)


def _add_chunks(connection: Connection, agent_id: int, parts: dict[str, memoryview]) -> None:
    query = sa.select(chunk.c.digest).where(chunk.c.agent_id == agent_id, chunk.c.digest.in_(parts))
    if missing := parts.keys() - set(connection.scalars(query)):
        rows = [{"agent_id": agent_id, "digest": digest, "data": bytes(parts[digest])} for digest in missing]
        connection.execute(chunk.insert(), rows)


def _drop(connection: Connection, agent_id: int, where: sa.ColumnElement[bool]) -> None:
    digests = set(connection.scalars(sa.select(piece.c.digest).where(where)))
    connection.execute(piece.delete().where(where))
    _drop_unused(connection, agent_id, digests)


def _drop_unused(connection: Connection, agent_id: int, digests: Collection[str]) -> None:
    in_use = sa.exists().where(piece.c.agent_id == agent_id, piece.c.digest == chunk.c.digest)
    for batch in batches(digests):
        connection.execute(
            chunk.delete().where(chunk.c.agent_id == agent_id, chunk.c.digest.in_(batch), ~in_use)
        )
