"""Lists the DAGs and partitions that have memory, with their totals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.service.shapes import UnserializedScope
from airflow_agent_memory.store import airflow_tables, database, scopes
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class Summary:
    """Global memory, or a DAG's with its partitions."""

    scope: UnserializedScope
    dag_id: str | None
    note_count: int
    size: int
    updated_at: datetime | None
    partitions: int
    pending_proposals: int
    #: No DAG file defines this id.
    orphaned: bool


def dags_with_memory(caller: Caller) -> list[str]:
    with database.reading() as connection:
        dag_ids = scopes.dags_with_memory(connection)
    return sorted(caller.readable_dags(dag_ids))


def keys(caller: Caller, dag_id: str) -> list[str]:
    return [one.scope.key for one in partitions(caller, Scope(dag_id)) if one.scope.key and one.size]


def summaries(caller: Caller) -> list[Summary]:
    """What a person may read: global memory first, then each DAG that has notes or proposals."""
    waiting: defaultdict[Scope, int] = defaultdict(int)
    for scope, count in proposals.pending_counts(caller).items():
        waiting[scope.without_key()] += count
    states: defaultdict[Scope, list[ScopeState]] = defaultdict(list)
    with database.reading() as connection:
        active = airflow_tables.active_dags(connection)
        for state in scopes.all_states(connection):
            if state.size:
                states[state.scope.without_key()].append(state)
    shown = sorted(caller.readable_scopes({GLOBAL, *states, *waiting}), key=scopes.lock_order)
    return [_summary(scope, states[scope], waiting[scope], active) for scope in shown]


def partitions(caller: Caller, scope: Scope) -> list[ScopeState]:
    """Includes partitions that are now empty, since they still have a history."""
    caller.require("GET", scope)
    with database.reading() as connection:
        return [state for state in scopes.partitions(connection, scope) if state.revision]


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


def _summary(scope: Scope, states: Sequence[ScopeState], waiting: int, active_dags: set[str]) -> Summary:
    return Summary(
        scope=scope,
        dag_id=scope.dag_id,
        note_count=sum(state.note_count for state in states),
        size=sum(state.size for state in states),
        updated_at=max((state.updated_at for state in states if state.updated_at), default=None),
        partitions=sum(state.scope != scope for state in states),
        pending_proposals=waiting,
        orphaned=scope.kind == "dag" and scope.dag_id not in active_dags,
    )
