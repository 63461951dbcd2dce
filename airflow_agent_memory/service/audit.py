"""Records people's changes in Airflow's audit log."""

from __future__ import annotations

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import airflow_tables
from airflow_agent_memory.store.database import Connection


def record(connection: Connection, caller: Caller, action: str, scope: Scope, **details: object) -> None:
    """Put a person's change in Airflow's audit log. Never pass note text: purge cannot erase it there."""
    if caller.author.user is not None:
        # The DAG has a column of its own.
        details |= {name: value for name, value in scope.names.items() if value and name != "dag_id"}
        event = f"agent_memory.{action}"
        airflow_tables.add_audit_event(
            connection, event, caller.author.user, clock.now(), scope.dag_id, details
        )
