"""Stored embeddings: at most one for each version of a note, from the model that was used last."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tables.notes import entry, scope
from airflow_agent_memory.store.tables.vectors import vector as table


class StoredVector(NamedTuple):
    id: int
    version: int
    added_revision: int
    embedding: bytes


def _lacks_vector(model: str) -> sa.ColumnElement[bool]:
    return ~sa.exists().where(table.c.version == entry.c.version, table.c.model == model)


def missing(connection: Connection, state: ScopeState, model: str) -> Sequence[int]:
    """The versions of the live notes that this model has not embedded."""
    query = sa.select(entry.c.version).where(
        entry.c.scope_id == state.id,
        entry.c.removed_revision == NEVER,
        entry.c.is_note == sa.true(),
        _lacks_vector(model),
    )
    return connection.scalars(query).all()


def texts_to_embed(connection: Connection, versions: Sequence[int], model: str) -> dict[int, str]:
    query = sa.select(entry.c.version, entry.c.text).where(
        entry.c.version.in_(versions), _lacks_vector(model)
    )
    return {row.version: row.text for row in connection.execute(query)}


def of_same_notes(connection: Connection, versions: Sequence[int], model: str) -> dict[str, bytes]:
    """The embeddings of other versions of these notes, by text."""
    other = entry.alias()
    query = (
        sa.select(other.c.text, table.c.embedding)
        .select_from(entry)
        .join(other, (other.c.note_id == entry.c.note_id) & (other.c.fingerprint == entry.c.fingerprint))
        .join(table, table.c.version == other.c.version)
        .where(entry.c.version.in_(versions), table.c.model == model)
    )
    return {row.text: row.embedding for row in connection.execute(query)}


def save(connection: Connection, state: ScopeState, model: str, embeddings: Mapping[int, bytes]) -> None:
    """Store embeddings by version, except those of versions that were purged meanwhile."""
    # The scope's lock blocks a concurrent purge, and makes ids increase in commit order.
    connection.execute(sa.select(scope.c.id).where(scope.c.id == state.id).with_for_update())
    wanted = sa.select(entry.c.version).where(entry.c.version.in_(embeddings), _lacks_vector(model))
    if versions := connection.scalars(wanted).all():
        connection.execute(table.delete().where(table.c.version.in_(versions)))
        shared = {"scope_id": state.id, "model": model}
        rows = [{**shared, "version": version, "embedding": embeddings[version]} for version in versions]
        connection.execute(table.insert(), rows)


_AFTER = (
    sa.select(table.c.id, table.c.version, entry.c.added_revision, table.c.embedding)
    .join_from(table, entry)
    .where(
        table.c.scope_id == sa.bindparam("scope"),
        table.c.model == sa.bindparam("model"),
        table.c.id > sa.bindparam("after"),
        entry.c.removed_revision > sa.bindparam("revision"),
    )
    .order_by(table.c.id)
    .limit(5000)
)


def page_after(
    connection: Connection, scope_id: int, model: str, revision: int, after: int
) -> list[StoredVector]:
    """The next embeddings past that id, leaving out those of notes that were gone by that revision."""
    values = {"scope": scope_id, "model": model, "revision": revision, "after": after}
    return [StoredVector(*row) for row in connection.execute(_AFTER, values)]
