"""Whose conversations a caller reaches. No argument can name another person, so nobody reaches theirs."""

from __future__ import annotations

from airflow_agent_memory.core.errors import Forbidden
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Person, Task
from airflow_agent_memory.store import conversations, database
from airflow_agent_memory.store.conversations import Owner


def own(caller: Caller) -> Owner:
    """The owner of what this caller says."""
    if isinstance(caller, Task):
        return Owner(dag_id=caller.author.dag_id)
    if not isinstance(caller, Person):
        return Owner(user_id=f"cli:{caller.author.user}", user_name=caller.author.user)
    # FAB's anonymous user has none, and all visitors would share one history.
    if caller.user.get_id() in (None, ""):
        raise Forbidden("Conversations belong to a user, and this login names none. Sign in as yourself.")
    return Owner(user_id=f"user:{caller.user.get_id()}", user_name=caller.author.user)


def require_dag(caller: Caller, dag_id: str | None) -> None:
    if dag_id is not None:
        caller.require("GET", Scope(dag_id))


def readable(
    caller: Caller, agent: Agent, dag_id: str | None = None, session: str | None = None
) -> list[Owner]:
    """The caller and then the DAGs they may read, or only ``dag_id``, which ``require_dag`` has passed."""
    if dag_id is not None:
        return [Owner(dag_id)]
    if isinstance(caller, Task):
        return [own(caller)]
    with database.reading() as connection:
        dag_ids = conversations.dags_of(connection, agent.id, session)
    return [own(caller), *map(Owner, sorted(caller.readable_dags(dag_ids)))]
