"""Ties between kinds of failure and notes. A tie holds no text, so it follows edits, undo and purge."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from airflow_agent_memory.core.notes.entry import NEVER
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection, batches
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, scope_of
from airflow_agent_memory.store.tables.failures import failure
from airflow_agent_memory.store.tables.failures import fix as table
from airflow_agent_memory.store.tables.notes import entry, proposal, scope

_MAX_TIES = 20


@dataclass(frozen=True, slots=True)
class TiedNote:
    failure_id: str
    scope: Scope
    note_id: str
    text: str


@dataclass(frozen=True, slots=True)
class TiedProposal:
    id: str
    scope: Scope
    text: str


_LIVE_NOTES = table.join(entry, (entry.c.note_id == table.c.target_id) & (entry.c.removed_revision == NEVER))


def tie(connection: Connection, failure_id: str, target_id: str) -> None:
    """Make this the newest tie of a locked kind. Old ties to what is no live note make room."""
    own = table.c.failure_id == failure_id
    connection.execute(table.delete().where(own, table.c.target_id == target_id))
    connection.execute(table.insert(), {"failure_id": failure_id, "target_id": target_id})
    ties = connection.scalars(sa.select(table.c.id).where(own).order_by(table.c.id.desc())).all()
    if old := set(ties[_MAX_TIES:]):
        live = connection.scalars(sa.select(table.c.id).select_from(_LIVE_NOTES).where(own))
        connection.execute(table.delete().where(table.c.id.in_(old - set(live))))


def targets(connection: Connection, failure_id: str) -> list[str]:
    """Oldest first."""
    query = sa.select(table.c.target_id).where(table.c.failure_id == failure_id)
    return list(connection.scalars(query.order_by(table.c.id)))


def notes(connection: Connection, signature: str, among: Collection[Scope], now: datetime) -> list[TiedNote]:
    """The live notes in those scopes that are tied to a kind with this signature, newest tie first."""
    source = _LIVE_NOTES.join(failure, failure.c.id == table.c.failure_id).join(
        scope, scope.c.id == entry.c.scope_id
    )
    query = sa.select(table.c.failure_id, entry.c.note_id, entry.c.text, *SCOPE_COLUMNS).select_from(source)
    query = query.where(
        failure.c.signature == signature,
        scope.c.dag_id.in_([one.owner for one in among]),
        scope.c.partition_key == "",
        entry.c.expires_at.is_(None) | (entry.c.expires_at > now),
    )
    rows = connection.execute(query.order_by(table.c.id.desc()))
    return [TiedNote(row.failure_id, scope_of(row), row.note_id, row.text) for row in rows]


def pending_proposals(connection: Connection, failure_ids: Collection[str]) -> dict[str, list[TiedProposal]]:
    source = table.join(proposal, proposal.c.id == table.c.target_id).join(scope)
    query = sa.select(table.c.failure_id, proposal.c.id, proposal.c.text, *SCOPE_COLUMNS).select_from(source)
    query = query.where(proposal.c.status == "pending").order_by(table.c.id.desc())
    found: dict[str, list[TiedProposal]] = {}
    for batch in batches(failure_ids):
        for row in connection.execute(query.where(table.c.failure_id.in_(batch))):
            found.setdefault(row.failure_id, []).append(TiedProposal(row.id, scope_of(row), row.text))
    return found


def retarget(connection: Connection, proposal_id: str, note_id: str) -> None:
    """Point the ties to a proposal at the note that it became, which outlives it."""
    # The column has no index, so an UPDATE by it could lock every row on MySQL.
    if ties := connection.scalars(sa.select(table.c.id).where(table.c.target_id == proposal_id)).all():
        connection.execute(table.update().where(table.c.id.in_(ties)), {"target_id": note_id})


def is_tied(connection: Connection, target_id: str) -> bool:
    """Whether a note or a proposal is tied to any kind of failure."""
    return connection.scalar(sa.select(table.c.id).where(table.c.target_id == target_id).limit(1)) is not None
