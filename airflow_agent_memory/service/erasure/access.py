"""Who may erase. It reads and changes every team's memory and everyone's chats, so it is for admins."""

from __future__ import annotations

from airflow.api_fastapi.app import get_auth_manager
from airflow.api_fastapi.auth.managers.models.resource_details import DagAccessEntity
from airflow.api_fastapi.auth.managers.simple.user import SimpleAuthManagerUser

from airflow_agent_memory.core.errors import Forbidden
from airflow_agent_memory.service.callers import Caller, Person, Trusted
from airflow_agent_memory.store import database, shared


def may_erase(caller: Caller) -> bool:
    """Auth managers have no common notion of an admin, so this asks for rights that add up to one."""
    if not isinstance(caller, Person):
        return isinstance(caller, Trusted)
    if isinstance(caller.user, SimpleAuthManagerUser):  # Its Op role has all of those rights too.
        return str(caller.user.role).upper() == "ADMIN"
    manager = get_auth_manager()
    if not (
        caller.may_for_team("DELETE", None)
        and manager.is_authorized_dag(method="PUT", user=caller.user)
        and manager.is_authorized_dag(method="GET", access_entity=DagAccessEntity.AUDIT_LOG, user=caller.user)
    ):
        return False
    with database.reading() as connection:
        teams = shared.teams(connection)
    return all(caller.may_for_team("DELETE", team) for team in teams)


def require(caller: Caller) -> None:
    caller.require_person("erase a text or a key")
    if not may_erase(caller):
        raise Forbidden(
            "Only an admin may erase, since it reaches every DAG's memory and everyone's chats. Ask one. "
            "To remove a single note for good, purge it."
        )
