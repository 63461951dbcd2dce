"""Which revision ``as_of`` means."""

from __future__ import annotations

from datetime import datetime

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.store import revisions
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState


def revision_at(connection: Connection, state: ScopeState, as_of: datetime | None) -> int:
    if as_of is None:
        return state.revision
    revision = revisions.latest_at(connection, state, as_of)
    if not revision and state.kept_from:
        oldest = revisions.get_many(connection, [state.kept_from])[state.kept_from].created_at
        raise InvalidInput(
            f"as_of {as_of.isoformat()} is before the history that `airflow agent-memory clean` has kept for "
            f"{state.scope}. Use {oldest.isoformat()} or later."
        )
    return revision
