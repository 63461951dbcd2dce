"""Who may read a DAG's failures. They quote its logs, so a person needs the right to read those."""

from __future__ import annotations

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity, DagDetails

from airflow_agent_memory.core.errors import Forbidden
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Caller, Person
from airflow_agent_memory.store import airflow_tables, database, failures


def may_read(caller: Caller, dag_id: str) -> bool:
    return bool(_readable(caller, _teams(dag_id)))


def require(caller: Caller, dag_id: str) -> None:
    caller.require("GET", Scope(dag_id))
    if not may_read(caller, dag_id):
        raise Forbidden(
            f"You may not read the failures of DAG {dag_id!r}, since they quote its task logs. Ask an admin "
            "for read access to its Task Logs."
        )


def readable_dags(caller: Caller, dag_id: str | None = None) -> set[str]:
    """The DAGs with failures that the caller may read. With ``dag_id``, that one, or an error."""
    if dag_id is None:
        return _readable(caller, _teams(None))
    require(caller, dag_id)
    return {dag_id}


def _teams(dag_id: str | None) -> dict[str, str | None]:
    with database.reading() as connection:
        teams = ({dag_id: None} if dag_id else {}) | failures.last_known_teams(connection, dag_id)
        return teams | airflow_tables.dag_teams(connection, teams)


def _readable(caller: Caller, teams: dict[str, str | None]) -> set[str]:
    dag_ids = caller.readable_dags(teams)
    if not isinstance(caller, Person):
        return dag_ids
    return {
        dag_id
        for dag_id in dag_ids
        if get_auth_manager().is_authorized_dag(
            method="GET",
            access_entity=DagAccessEntity.TASK_LOGS,
            details=DagDetails(id=dag_id, team_name=teams[dag_id]),
            user=caller.user,
        )
    }
