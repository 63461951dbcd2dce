"""Proposed changes to notes, and the decisions on them."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa
from pydantic import TypeAdapter

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.health.details import dropped_details
from airflow_agent_memory.core.notes.note import Evidence, has_expired
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import SCOPE_COLUMNS, ScopeState, is_among, scope_of
from airflow_agent_memory.store.tables.base import author_values, evidence_values, read_author, read_evidence
from airflow_agent_memory.store.tables.notes import proposal as table
from airflow_agent_memory.store.tables.notes import scope as scope_table

Action = Literal["add", "replace", "forget"]
Status = Literal["pending", "approved", "rejected", "withdrawn"]
ListedStatus = Literal["pending", "rejected"]


@dataclass(frozen=True, slots=True)
class ProposedChange:
    action: Action
    #: The note to add, its corrected wording, or the note to forget.
    text: str
    old_text: str | None
    note_id: str | None
    pinned: bool
    expires_at: datetime | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Proposal:
    """A proposal about notes. The fields from ``action`` to ``expires_at`` are its first change."""

    id: str
    scope: Scope
    author: Author
    action: Action
    text: str
    old_text: str | None
    note_id: str | None
    pinned: bool
    expires_at: datetime | None
    created_at: datetime
    #: Equal for repeats of one proposal.
    digest: str
    status: Status = "pending"
    repeats: int = 0
    decided_at: datetime | None = None
    decided_by: str | None = None
    #: Why it was rejected.
    reason: str | None = None
    evidence: Evidence | None = None
    more_changes: tuple[ProposedChange, ...] = ()

    @property
    def changes(self) -> list[ProposedChange]:
        return [ProposedChange(*(getattr(self, name) for name in _CHANGE_FIELDS)), *self.more_changes]

    @property
    def dropped(self) -> list[str]:
        """The numbers, codes and names that a merge drops from its sources. Derived, so never stale."""
        sources = [one.old_text for one in self.changes if one.old_text]
        results = [one.text for one in self.changes if one.action != "forget"]
        return dropped_details(sources, results[0]) if len(sources) > 1 and len(results) == 1 else []

    def is_expired(self, now: datetime) -> bool:
        return has_expired(self.expires_at, now)


_CHANGE_FIELDS = [field.name for field in fields(ProposedChange)]
_CHANGES_JSON = TypeAdapter(tuple[ProposedChange, ...])
_COLUMNS = [field.name for field in fields(Proposal) if field.name in table.c]
_PROPOSALS = sa.select(table, *SCOPE_COLUMNS).join(scope_table).order_by(table.c.created_at, table.c.id)
_IS_PENDING = table.c.status == "pending"
# Adding 0 keeps a planner from starting at the scopes, and then sorting all of their proposals.
_WITH_SCOPE = table.join(scope_table, scope_table.c.id == table.c.scope_id + 0)


def change_fields(changes: Sequence[ProposedChange]) -> dict[str, Any]:
    """The fields of a proposal that holds those changes."""
    return {name: getattr(changes[0], name) for name in _CHANGE_FIELDS} | {"more_changes": tuple(changes[1:])}


def _encoded(values: dict[str, Any]) -> dict[str, Any]:
    if (more := values.get("more_changes")) is None:
        return values
    return values | {"more_changes": _CHANGES_JSON.dump_json(more).decode() if more else None}


def _fetch(connection: Connection, query: sa.Select[Any]) -> list[Proposal]:
    return [
        Proposal(
            scope=scope_of(row),
            author=read_author(row),
            evidence=read_evidence(row),
            more_changes=_CHANGES_JSON.validate_json(row.more_changes or "[]"),
            **{name: getattr(row, name) for name in _COLUMNS if name != "more_changes"},
        )
        for row in connection.execute(query)
    ]


def add(connection: Connection, state: ScopeState, proposal: Proposal) -> None:
    values = _encoded({name: getattr(proposal, name) for name in _COLUMNS}) | author_values(proposal.author)
    connection.execute(table.insert(), values | evidence_values(proposal.evidence) | {"scope_id": state.id})


def get(connection: Connection, proposal_id: str) -> Proposal | None:
    return next(iter(_fetch(connection, _PROPOSALS.where(table.c.id == proposal_id))), None)


def by_digest(connection: Connection, state: ScopeState, digest: str) -> Proposal | None:
    query = _PROPOSALS.where(table.c.scope_id == state.id, table.c.digest == digest)
    return next(iter(_fetch(connection, query)), None)


def of_scope(connection: Connection, state: ScopeState) -> list[Proposal]:
    return _fetch(connection, _PROPOSALS.where(table.c.scope_id == state.id))


def by_author(connection: Connection, dag_id: str, run_id: str | None = None) -> list[Proposal]:
    query = _PROPOSALS.where(table.c.author_dag_id == dag_id)
    return _fetch(connection, query if run_id is None else query.where(table.c.author_run_id == run_id))


def pending_counts(connection: Connection) -> dict[Scope, int]:
    """A partition's proposals count towards its DAG."""
    counts = sa.select(table.c.scope_id, sa.func.count().label("total")).where(_IS_PENDING)
    by_scope = counts.group_by(table.c.scope_id).subquery()
    query = sa.select(scope_table.c.dag_id, sa.func.sum(by_scope.c.total)).join_from(
        by_scope, scope_table, scope_table.c.id == by_scope.c.scope_id
    )
    rows = connection.execute(query.group_by(scope_table.c.dag_id))
    return {Scope.from_owner(owner): int(total) for owner, total in rows}


def page(
    connection: Connection, status: ListedStatus, scopes: Collection[Scope], limit: int, offset: int
) -> list[Proposal]:
    """Pending ones oldest first, and rejected ones newest first. A DAG stands for its partitions too."""
    order = table.c.created_at if status == "pending" else table.c.decided_at.desc()
    query = sa.select(table, *SCOPE_COLUMNS).select_from(_WITH_SCOPE).where(_is_listed(status, scopes))
    return _fetch(connection, query.order_by(order, table.c.id).limit(limit).offset(offset))


def count(connection: Connection, status: ListedStatus, scopes: Collection[Scope]) -> int:
    query = sa.select(sa.func.count()).select_from(_WITH_SCOPE).where(_is_listed(status, scopes))
    return connection.execute(query).scalar_one()


def owners(connection: Connection, status: ListedStatus) -> set[Scope]:
    """The scopes, without their keys, that have such proposals."""
    query = sa.select(scope_table.c.dag_id).select_from(_WITH_SCOPE).where(table.c.status == status)
    return set(map(Scope.from_owner, connection.scalars(query.distinct())))


def _is_listed(status: ListedStatus, scopes: Collection[Scope]) -> sa.ColumnElement[bool]:
    in_partitions = (
        is_among([one]) & (scope_table.c.partition_key == one.key) for one in scopes if one.key is not None
    )
    in_scopes = sa.or_(is_among(one for one in scopes if one.key is None), *in_partitions)
    # A rejection with no text only stops a repeat: it was purged, or approved for another scope.
    has_status = _IS_PENDING if status == "pending" else (table.c.status == status) & (table.c.text != "")
    return has_status & in_scopes


def update(connection: Connection, proposal: Proposal, **values: Any) -> None:
    connection.execute(table.update().where(table.c.id == proposal.id), _encoded(values))


def blank(connection: Connection, proposal: Proposal) -> None:
    """Erase its texts. If it was rejected, its digest still keeps it from being raised again."""
    update(
        connection, proposal, text="", old_text=None, more_changes=(), reason=None, **evidence_values(None)
    )


def delete(connection: Connection, proposal: Proposal) -> None:
    connection.execute(table.delete().where(table.c.id == proposal.id))
