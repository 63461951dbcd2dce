"""The one way that a scope changes: limits, a revision, the audit log and metrics."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from datetime import timedelta

from airflow_agent_memory import settings
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.entry import Change
from airflow_agent_memory.core.errors import Forbidden, LimitExceeded, PreconditionFailed
from airflow_agent_memory.core.evidence import Evidence
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock, metrics
from airflow_agent_memory.service.callers import Caller, Method, Task
from airflow_agent_memory.store import airflow_tables, entries, revisions, scopes, tries
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.revisions import Revision
from airflow_agent_memory.store.scopes import ScopeState


def commit(
    connection: Connection,
    caller: Caller,
    state: ScopeState,
    action: str,
    change: Change,
    *,
    reason: str | None = None,
    author: Author | None = None,
    request_key: str | None = None,
    evidence: Evidence | None = None,
    even_if_empty: bool = False,
) -> ScopeState:
    """Apply a change to a locked scope, and return the scope's new state."""
    if not change and not even_if_empty:
        return state
    now = clock.now()
    after = replace(
        state,
        note_count=state.note_count
        + sum(e.is_note for e in change.added)
        - sum(e.is_note for e in change.removed),
        size=state.size + sum(e.size for e in change.added) - sum(e.size for e in change.removed),
        last_position=max([state.last_position, *(entry.position for entry in change.added)]),
        # A replica whose clock is behind must not put a later revision at an earlier time.
        updated_at=max(now, state.updated_at + timedelta(microseconds=1)) if state.updated_at else now,
    )
    refuse_growth_past_limits(state, after)
    count_write(connection, caller)

    assert after.updated_at is not None
    record = Revision(
        0, after.updated_at, action, reason, author or caller.author, after.note_count, after.size, evidence
    )
    after = replace(after, revision=revisions.add(connection, state, record, request_key))
    entries.apply(connection, state, after.revision, change)
    after = replace(after, team=team_of(connection, state))
    changed = ("revision", "note_count", "size", "last_position", "updated_at", "team")
    scopes.update(connection, state, **{name: getattr(after, name) for name in changed})
    audit(connection, caller, action, state.scope, revision=after.revision)
    metrics.count("writes", action=action)
    return after


def team_of(connection: Connection, state: ScopeState) -> str | None:
    """The team to store with a scope, so that it still guards the scope once the DAG is deleted."""
    dag_id = state.scope.dag_id
    return airflow_tables.dag_teams(connection, [dag_id]).get(dag_id, state.team) if dag_id else None


def audit(connection: Connection, caller: Caller, action: str, scope: Scope, **details: object) -> None:
    """Put a person's change in Airflow's audit log. Never pass note text: purge cannot reach it there."""
    if caller.author.user is not None:
        if scope.key is not None:
            details["key"] = scope.key
        event = f"agent_memory.{action}"
        airflow_tables.add_audit_event(
            connection, event, caller.author.user, clock.now(), scope.dag_id, details
        )


def count_write(connection: Connection, caller: Caller) -> None:
    if (
        isinstance(caller, Task)
        and caller.counts_writes
        and not tries.count_write(connection, caller.ti_id, settings.max_writes_per_try())
    ):
        raise LimitExceeded(
            f"This try of the task has made its limit of {settings.max_writes_per_try():,} changes. "
            f"Save fewer notes, or raise {settings.max_writes_per_try}."
        )


def needs_review(caller: Caller, scope: Scope) -> bool:
    """Whether this caller's changes there are held as proposals, even if they did not ask for it."""
    return isinstance(caller, Task) and (scope.dag_id is None or settings.require_review())


def require_direct_write(caller: Caller, method: Method, scope: Scope) -> None:
    """For the changes that cannot wait as a proposal."""
    caller.require(method, scope)
    if needs_review(caller, scope):
        raise Forbidden(
            f"With {settings.require_review} on, a task can only propose to add, correct or forget a note."
        )


def etag(revision: int) -> str:
    return f'"{revision}"'


def matches(header: str, tag: str) -> bool:
    """For ``If-Match`` and ``If-None-Match``. A proxy that compresses an answer marks its tag as weak."""
    return any(one.strip().removeprefix("W/").strip('"') in ("*", tag) for one in header.split(","))


def request_digest(caller: Caller, key: str | None, *request: object) -> str | None:
    """What an ``Idempotency-Key`` is stored as: it stands only for that caller's repeat of that request."""
    return hashlib.sha256(repr((caller.author, key, request)).encode()).hexdigest() if key else None


def require_match(state: ScopeState, if_match: str | None) -> None:
    if if_match is not None and not matches(if_match, str(state.revision)):
        raise PreconditionFailed(
            f"Someone changed {state.scope} after you read it, so nothing was saved. Read it again and "
            "repeat your change."
        )


def refuse_growth_past_limits(before: ScopeState, after: ScopeState) -> None:
    """A scope that is past a lowered limit can still shrink."""
    for old, new, unit, limit in (
        (before.note_count, after.note_count, "notes", settings.max_scope_notes),
        (before.size, after.size, "bytes", settings.max_scope_bytes),
    ):
        if new > old and new > limit():
            raise LimitExceeded(
                f"That would bring {before.scope} to {new:,} {unit}, past its limit of {limit():,}. "
                f"Nothing was changed. Forget notes that are no longer needed, or raise {limit}."
            )
