"""A scope as one Markdown document."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory import settings
from airflow_agent_memory.core import layout, markdown
from airflow_agent_memory.core.entry import Change, Entry
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import commits, screening, timeline
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import database, entries, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class Document:
    content: str
    revision: int


def get(caller: Caller, scope: Scope, as_of: datetime | None = None) -> Document:
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        revision = timeline.revision_at(connection, state, as_of)
        return Document(content_at(connection, state, revision), revision)


def put(caller: Caller, scope: Scope, content: str, if_match: str | None = None) -> int:
    """Replace the document. Returns the scope's revision after that."""
    commits.require_direct_write(caller, "PUT", scope)
    parsed = parse(content)
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        commits.require_match(state, if_match)
        return commits.commit(connection, caller, state, "put", change_to(connection, state, parsed)).revision


def extend(caller: Caller, scope: Scope, content: str, what: str) -> int:
    """Add a document's notes after those that are there. Returns how many were new."""
    commits.require_direct_write(caller, "PUT", scope)
    parsed = parse(content, what)
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        after = commits.commit(connection, caller, state, "import", extension(connection, state, parsed))
    return after.note_count - state.note_count


def clear(caller: Caller, scope: Scope, if_match: str | None = None) -> None:
    """Empty a scope, and with a DAG's own scope its partitions. History keeps what was there."""
    commits.require_direct_write(caller, "DELETE", scope)
    with database.writing() as connection:
        own = scopes.lock(connection, scope)
        commits.require_match(own, if_match)
        is_whole_dag = scope.dag_id is not None and scope.key is None
        for found in scopes.all_states(connection, scope.dag_id) if is_whole_dag else [own]:
            state = scopes.lock(connection, found.scope)
            change = Change(removed=entries.at(connection, state, state.revision))
            commits.commit(connection, caller, state, "clear", change)


def content_at(connection: Connection, state: ScopeState, revision: int) -> str:
    return markdown.join(entries.raws_at(connection, state, revision))


def parse(content: str, what: str = "The content") -> list[Entry]:
    """Check a document and split it. This is the slow part of saving one, so do it before locking."""
    screening.screen_document(content, what)
    most = settings.max_scope_notes()
    # Headings and other layout are stored as rows too, so they need a bound as well.
    parsed = layout.parse(content, most_blocks=3 * most + 100)
    if parsed is None or sum(entry.is_note for entry in parsed) > most:
        raise LimitExceeded(
            f"{what} has more than the limit of {most:,} notes for one scope. Remove some, split it over "
            f"keys, or raise {settings.max_scope_notes}."
        )
    return parsed


def change_to(connection: Connection, state: ScopeState, parsed: Sequence[Entry]) -> Change:
    current = entries.at(connection, state, state.revision)
    return Change.between(current, layout.inherit(current, parsed))


def extension(connection: Connection, state: ScopeState, incoming: Sequence[Entry]) -> Change:
    current = entries.at(connection, state, state.revision)
    return Change.between(current, layout.extended(current, incoming, state.last_position))
