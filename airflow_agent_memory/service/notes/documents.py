"""A scope as one Markdown document."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import TypeVar

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.core.notes import layout, markdown
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock, preconditions, screening
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, reading
from airflow_agent_memory.service.notes.planning import Draft
from airflow_agent_memory.service.review import policy
from airflow_agent_memory.store import database, entries, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

T = TypeVar("T")

#: The reason of a partition's clear, by which a rollback of its DAG finds it. It is stored.
CLEARED_WITH_DAG = "With the rest of the DAG's memory"

_MAX_REASON = 2000


@dataclass(frozen=True)
class Document:
    content: str
    revision: int


def get(caller: Caller, scope: Scope, as_of: datetime | None = None) -> Document:
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        revision = reading.revision_at(connection, state, as_of)
        return Document(content_at(connection, state, revision), revision)


def put(
    caller: Caller, scope: Scope, content: str, if_match: str | None = None, what: str = "The content"
) -> int:
    """Replace the document. Returns the scope's revision after that."""
    policy.require_direct_write(caller, "PUT", scope)
    parsed = parse(content, what)
    with planned(scope, partial(change_to, parsed=parsed), if_match) as (connection, state, change):
        return commits.commit(connection, caller, state, "put", change).revision


def clear(caller: Caller, scope: Scope, if_match: str | None = None) -> None:
    """Empty a scope and its partitions, each in a transaction of its own. The notes stay in history."""
    policy.require_direct_write(caller, "DELETE", scope)
    with database.reading() as connection:
        keys = scopes.partition_keys(connection, scope, only_filled=True)
    # Empty partitions are not listed, so the reason names them.
    reason = f"With the partitions {', '.join(map(repr, keys))}"[:_MAX_REASON] if keys else None
    removal = commits.RemoveAll()
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        preconditions.require_match(state, if_match)
        commits.commit(connection, caller, state, "clear", removal, reason=reason, even_if_empty=bool(keys))
    for key in keys:
        with database.writing() as connection:
            state = scopes.lock(connection, Scope(scope.dag_id, key))
            commits.commit(connection, caller, state, "clear", removal, reason=CLEARED_WITH_DAG)


@contextmanager
def planned(
    scope: Scope, plan: Callable[[Connection, ScopeState], T], if_match: str | None = None
) -> Iterator[tuple[Connection, ScopeState, T]]:
    """
    Lock the scope, and yield the connection, the scope's state and the result of ``plan``.

    Comparing documents is slow, so ``plan`` runs before locking, and again only if the scope has changed.
    """
    with database.reading() as connection:
        seen = scopes.get(connection, scope)
        preconditions.require_match(seen, if_match)
        result = plan(connection, seen)
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        preconditions.require_match(state, if_match)
        is_unchanged = state == seen or state.revision == seen.revision == 0
        yield connection, state, result if is_unchanged else plan(connection, state)


def content_at(connection: Connection, state: ScopeState, revision: int) -> str:
    return markdown.join(entries.raws_at(connection, state, revision))


def parse(content: str, what: str = "The content") -> list[Entry]:
    """Check a document and split it. This is the slow part of saving one, so do it before locking."""
    screening.screen_document(content, what)
    most = settings.max_scope_notes()
    # Headings and other layout are stored as rows too, so they need a bound as well.
    parsed = layout.parse(content, 3 * most + 100, partial(screening.check_blocks, what=what))
    if parsed is None or sum(entry.is_note for entry in parsed) > most:
        raise LimitExceeded(
            f"{what} has more than the limit of {most:,} notes for one scope. Remove some, split it over "
            f"keys, or raise {settings.max_scope_notes}."
        )
    return parsed


def change_to(connection: Connection, state: ScopeState, parsed: Sequence[Entry]) -> EntryChanges:
    current = entries.at(connection, state, state.revision)
    return EntryChanges.between(current, layout.inherit(current, parsed))


def extension(connection: Connection, state: ScopeState, incoming: Sequence[Entry]) -> EntryChanges:
    current = entries.at(connection, state, state.revision)
    return EntryChanges.between(current, extended(current, incoming, state.last_position))


def extended(current: Sequence[Entry], incoming: Sequence[Entry], last_position: int) -> list[Entry]:
    kept, now = list(current), clock.now()
    for at, origin in layout.counterparts(current, incoming).items():
        # An incoming repeat is not added, but it can pin the existing note or extend its expiry.
        repeat = incoming[at]
        if repeat.note_id != kept[origin].note_id and not repeat.is_expired(now):
            kept[origin] = Draft(repeat.text, repeat.pinned, repeat.expires_at).applied_to(kept[origin])
    return layout.extended(kept, incoming, last_position)
