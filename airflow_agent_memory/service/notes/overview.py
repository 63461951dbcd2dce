"""Lists the DAGs and partitions that have memory, with their totals."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.service.shapes import UnserializedScope
from airflow_agent_memory.store import airflow_tables, database, scopes, shared
from airflow_agent_memory.store.scopes import ScopeState, Totals


@dataclass(frozen=True)
class Summary:
    """Global or a shared memory, or a DAG's with its partitions."""

    scope: UnserializedScope
    dag_id: str | None
    note_count: int
    size: int
    updated_at: datetime | None
    partitions: int
    pending_proposals: int
    #: No DAG file defines this id.
    orphaned: bool
    shared: str | None


def dags_with_memory(caller: Caller) -> list[str]:
    with database.reading() as connection:
        dag_ids = scopes.dags_with_memory(connection)
    return sorted(caller.readable_dags(dag_ids))


def keys(caller: Caller, dag_id: str) -> list[str]:
    caller.require("GET", Scope(dag_id))
    with database.reading() as connection:
        return scopes.partition_keys(connection, Scope(dag_id), only_filled=True)


def summaries(caller: Caller) -> list[Summary]:
    """What a person may read: global memory, the shared ones, then each DAG with notes or proposals."""
    waiting = proposals.pending_counts(caller)
    with database.reading() as connection:
        active, totals = airflow_tables.active_dags(connection), scopes.totals(connection)
        named = [access.scope for access in shared.every(connection)]
    readable = caller.readable_scopes({GLOBAL, *named, *totals, *waiting})
    shown = sorted(readable, key=lambda scope: (scope.dag_id or "", scope.owner))
    return [_summary(scope, totals.get(scope, Totals()), waiting.get(scope, 0), active) for scope in shown]


def partitions(
    caller: Caller, scope: Scope, limit: int, offset: int = 0, *, only_filled: bool = False
) -> list[ScopeState]:
    """By default this includes partitions that are now empty, since they still have a history."""
    caller.require("GET", scope)
    with database.reading() as connection:
        return scopes.partition_page(connection, scope, limit, offset, only_filled)


def partition_count(caller: Caller, scope: Scope, *, only_filled: bool = False) -> int:
    caller.require("GET", scope)
    with database.reading() as connection:
        return scopes.partition_count(connection, scope, only_filled)


def find_partitions(
    caller: Caller, scope: Scope, text: str, limit: int, offset: int
) -> tuple[list[ScopeState], int]:
    """One page of the partitions whose key contains the text, and how many there are."""
    caller.require("GET", scope)
    with database.reading() as connection:
        # Not in SQL, because SQLite ignores the case of ASCII letters only.
        every = scopes.partition_keys(connection, scope, only_filled=False)
        found = [key for key in every if text.lower() in key.lower()]
        shown = [Scope(scope.dag_id, key) for key in found[offset : offset + limit]]
        return scopes.get_chain(connection, shown), len(found)


def active_dags(caller: Caller) -> list[str]:
    """The DAGs that a file still defines and that the caller may read."""
    with database.reading() as connection:
        dag_ids = airflow_tables.active_dags(connection)
    return sorted(caller.readable_dags(dag_ids))


def is_orphaned(caller: Caller, scope: Scope) -> bool:
    """Whether it belongs to a DAG that no file defines."""
    caller.require("GET", scope.without_key())
    with database.reading() as connection:
        return scope.dag_id is not None and scope.dag_id not in airflow_tables.active_dags(connection)


def _summary(scope: Scope, totals: Totals, waiting: int, active_dags: set[str]) -> Summary:
    return Summary(
        scope=scope,
        dag_id=scope.dag_id,
        note_count=totals.note_count,
        size=totals.size,
        updated_at=totals.updated_at,
        partitions=totals.partitions,
        pending_proposals=waiting,
        orphaned=scope.kind == "dag" and scope.dag_id not in active_dags,
        shared=scope.shared,
    )
