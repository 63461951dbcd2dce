"""Lists the DAGs and partitions that have memory, with their totals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.review import proposals
from airflow_agent_memory.store import airflow_tables, database, scopes
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class Summary:
    """Global memory, or a DAG's with its partitions."""

    dag_id: str | None
    note_count: int
    size: int
    updated_at: datetime | None
    partitions: int
    pending_proposals: int
    #: No DAG has this id any more, or yet.
    orphaned: bool


@dataclass(frozen=True)
class Partition:
    key: str
    note_count: int
    size: int
    updated_at: datetime | None


def dags_with_memory(caller: Caller) -> list[str]:
    with database.reading() as connection:
        dag_ids = scopes.dags_with_memory(connection)
    return sorted(caller.readable_dags(dag_ids))


def keys(caller: Caller, dag_id: str) -> list[str]:
    caller.require("GET", Scope(dag_id))
    with database.reading() as connection:
        states = scopes.all_states(connection, dag_id)
    return [state.scope.key for state in states if state.scope.key is not None and state.size]


def summaries(caller: Caller) -> list[Summary]:
    """What a person may read: global memory first, then each DAG that has notes or proposals."""
    waiting: defaultdict[str | None, int] = defaultdict(int)
    for scope, count in proposals.pending_counts(caller).items():
        waiting[scope.dag_id] += count
    by_dag: defaultdict[str | None, list[ScopeState]] = defaultdict(list)
    with database.reading() as connection:
        active = airflow_tables.active_dags(connection)
        for state in scopes.all_states(connection):
            if state.size:
                by_dag[state.scope.dag_id].append(state)
    dag_ids = sorted(caller.readable_dags([dag_id for dag_id in {*by_dag, *waiting} if dag_id]))
    shown = [None, *dag_ids] if caller.may("GET", GLOBAL) else dag_ids
    return [
        _summary(
            dag_id, by_dag[dag_id], waiting[dag_id], orphaned=dag_id is not None and dag_id not in active
        )
        for dag_id in shown
    ]


def partitions(caller: Caller, dag_id: str) -> list[Partition]:
    """Also those that are empty now, since they still have a history."""
    caller.require("GET", Scope(dag_id))
    with database.reading() as connection:
        states = scopes.all_states(connection, dag_id)
    return [
        Partition(state.scope.key, state.note_count, state.size, state.updated_at)
        for state in states
        if state.scope.key is not None and state.revision
    ]


def active_dags(caller: Caller) -> list[str]:
    """The DAGs that a file still defines and that the caller may read."""
    with database.reading() as connection:
        dag_ids = airflow_tables.active_dags(connection)
    return sorted(caller.readable_dags(dag_ids))


def is_orphaned(caller: Caller, dag_id: str) -> bool:
    caller.require("GET", Scope(dag_id))
    with database.reading() as connection:
        return dag_id not in airflow_tables.active_dags(connection)


def _summary(dag_id: str | None, states: Sequence[ScopeState], waiting: int, orphaned: bool) -> Summary:
    return Summary(
        dag_id=dag_id,
        note_count=sum(state.note_count for state in states),
        size=sum(state.size for state in states),
        updated_at=max((state.updated_at for state in states if state.updated_at), default=None),
        partitions=sum(state.scope.key is not None for state in states),
        pending_proposals=waiting,
        orphaned=orphaned,
    )
