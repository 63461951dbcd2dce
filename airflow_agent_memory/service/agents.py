"""Named agents: who may use one, and creating, restricting and deleting them."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from airflow_agent_memory.core import admission
from airflow_agent_memory.core.errors import Forbidden, NotFound
from airflow_agent_memory.core.scope import GLOBAL, check_key
from airflow_agent_memory.core.workspace.paths import check_agent_name
from airflow_agent_memory.service import audit, clock, quotas, screening
from airflow_agent_memory.service.callers import Caller, Method, Task
from airflow_agent_memory.store import agents, database
from airflow_agent_memory.store.agents import Agent as Agent
from airflow_agent_memory.store.database import Connection

#: The id of a key that holds nothing yet. No row refers to it, so whatever is read from it is empty.
_UNUSED = 0
_KEYS_AT_ONCE = 20


def use(caller: Caller, name: str, method: Method = "GET", key: str | None = None) -> Agent:
    """
    Return the agent after checking the caller's permission. Call this before opening a connection.

    The agent must admit a task's DAG. A task's first use creates an agent that admits only that DAG.

    :param key: Return what the agent holds for this key. POST and PUT create that, and a read does not.
    """
    screen_key(key)
    if (agent := find(caller, name, method)) is None:
        if not isinstance(caller, Task):
            raise _missing(name)
        with database.writing() as connection:
            agent = _require_admitted(caller, ensure(connection, caller, name))
    return partition(caller, agent, key, create=method in ("POST", "PUT"))


def partition(caller: Caller, agent: Agent, key: str | None, *, create: bool = False) -> Agent:
    """What an agent that ``use`` returned holds for a key. With no key, the agent itself."""
    if key is None:
        return agent
    screen_key(key)
    with database.reading() as connection:
        own = agents.get(connection, agent.name, key)
    if own is None and create:
        with database.writing() as connection:
            keep(connection, agent)
            own, is_new = agents.add_if_absent(connection, agent.name, caller.author, clock.now(), key)
            if is_new:
                quotas.count_write(connection, caller)
    if own is None:
        return replace(agent, id=_UNUSED, key=key, file_count=0, size=0, history_size=0)
    return replace(own, admitted_dags=agent.admitted_dags)


def admits(agent: Agent, dag_id: str | None) -> bool:
    return agent.admitted_dags is None or admission.admits(agent.admitted_dags, str(dag_id))


def find(caller: Caller, name: str, method: Method = "GET") -> Agent | None:
    """Like :func:`use`, but None if there is no such agent."""
    if not isinstance(caller, Task):
        require(caller, method)
    check_agent_name(name)
    with database.reading() as connection:
        agent = agents.get(connection, name)
    return agent and _require_admitted(caller, agent)


def may(caller: Caller, method: Method = "GET") -> bool:
    """Whether this is a person with that permission on all agents."""
    return not isinstance(caller, Task) and caller.may(method, GLOBAL)


def require(caller: Caller, method: Method, action: str = "manage agents") -> None:
    caller.require_person(action)
    if not caller.may(method, GLOBAL):
        raise Forbidden(
            f"You may not {'use' if method == 'GET' else 'change'} agents. Ask an admin for the same access "
            "to Variables (the Op and Admin roles have it)."
        )


def list_all(caller: Caller) -> list[Agent]:
    require(caller, "GET", "list agents")
    with database.reading() as connection:
        return agents.all_agents(connection, with_keys=False)


def create(caller: Caller, name: str, admitted_dags: Collection[str] | None = None) -> Agent:
    """Create an agent that admits those DAGs, or all. An existing agent is returned unchanged."""
    require(caller, "POST")
    _check_dags(admitted_dags)
    with database.writing() as connection:
        return ensure(connection, caller, name, admitted_dags)


def put(caller: Caller, name: str, admitted_dags: Collection[str] | None) -> Agent:
    """Create the agent, or set the DAGs that it admits."""
    require(caller, "PUT")
    agent = find(caller, name) or create(caller, name, admitted_dags)
    wanted = None if admitted_dags is None else sorted(set(admitted_dags))
    return agent if agent.admitted_dags == wanted else set_admitted(caller, name, wanted)


def set_admitted(caller: Caller, name: str, admitted_dags: Collection[str] | None) -> Agent:
    """None admits every DAG, and an empty list none."""
    require(caller, "PUT", "change which DAGs an agent admits")
    _check_dags(admitted_dags)
    agent = use(caller, name, "PUT")
    with database.writing() as connection:
        return _admit(connection, caller, lock(connection, agent), admitted_dags)


def delete(caller: Caller, name: str) -> None:
    """Erase the agent with its files, their history, its proposals and its conversations, for all keys."""
    require(caller, "DELETE", "delete an agent")
    agent = use(caller, name, "DELETE")
    while _delete_some_keys(agent):
        pass
    with database.writing() as connection:
        agents.delete(connection, lock(connection, agent))
        record_audit(connection, caller, "delete_agent", agent)


def ensure(
    connection: Connection, caller: Caller, name: str, admitted_dags: Collection[str] | None = None
) -> Agent:
    """Lock the agent, creating it if needed. Does not check the caller's permission."""
    check_agent_name(name)
    if (agent := agents.get(connection, name)) is not None:
        return lock(connection, agent)
    screening.screen(name, "The agent's name")
    agent, is_new = agents.add_if_absent(connection, name, caller.author, clock.now())
    if not is_new:
        return agent
    record_audit(connection, caller, "create_agent", agent)
    if isinstance(caller, Task):
        quotas.count_write(connection, caller)
        admitted_dags = [str(caller.author.dag_id)]
    return agent if admitted_dags is None else _admit(connection, caller, agent, admitted_dags)


def lock(connection: Connection, agent: Agent) -> Agent:
    """Lock the agent's row until the transaction ends, and return it reloaded. Lock any scopes first."""
    if (locked := agents.lock(connection, agent.id)) is None:
        raise _missing(agent.name, agent.key)
    return locked


def keep(connection: Connection, agent: Agent) -> None:
    """Keep the agent from being deleted until the transaction ends."""
    if not agents.keep(connection, agent.id):
        raise _missing(agent.name, agent.key)


def rename_dag(caller: Caller, old_dag_id: str, new_dag_id: str) -> bool:
    """Where an agent admits the old id by name, admit the new one in its place. Returns whether any did."""
    with database.reading() as connection:
        every_agent = agents.all_agents(connection, with_keys=False)
    renamed = False
    for seen in every_agent:
        with database.writing() as connection:
            agent = agents.lock(connection, seen.id)
            if agent and old_dag_id in (admitted := agent.admitted_dags or []):
                _admit(connection, caller, agent, {*admitted} - {old_dag_id} | {new_dag_id})
                renamed = True
    return renamed


def record_audit(
    connection: Connection, caller: Caller, action: str, agent: Agent, **details: object
) -> None:
    if agent.key is not None:
        details["key"] = agent.key
    audit.record(connection, caller, action, GLOBAL, agent=agent.name, **details)


def _delete_some_keys(agent: Agent) -> bool:
    """A short transaction, since an agent may have thousands. Returns whether more may be left."""
    with database.writing() as connection:
        some = agents.keys_of(connection, agent, _KEYS_AT_ONCE)
        for own in sorted(some, key=lambda own: own.id):
            agents.delete(connection, own)
    return len(some) == _KEYS_AT_ONCE


def _admit(connection: Connection, caller: Caller, agent: Agent, dag_ids: Collection[str] | None) -> Agent:
    admitted = None if dag_ids is None else sorted(set(dag_ids))
    agents.admit(connection, agent, admitted)
    record_audit(connection, caller, "admit", agent, dags=admitted and admitted[:100])
    return replace(agent, admitted_dags=admitted)


def _require_admitted(caller: Caller, agent: Agent) -> Agent:
    dag_id = caller.author.dag_id
    if isinstance(caller, Task) and not admits(agent, dag_id):
        raise Forbidden(
            f"The agent {agent.name!r} does not admit DAG {dag_id!r}. Use another name, or ask an admin to "
            "admit the DAG with `airflow agent-memory agents admit`."
        )
    return agent


def _check_dags(dag_ids: Collection[str] | None) -> None:
    for pattern in dag_ids or ():
        admission.check_pattern(pattern)


def screen_key(key: str | None) -> None:
    if key is not None:
        check_key(key)
        screening.screen(key, "The key")


def _missing(name: str, key: str | None = None) -> NotFound:
    if key is not None:
        return NotFound(f"The agent {name!r} has nothing for the key {key!r}. Keys are case-sensitive.")
    return NotFound(
        f"There is no agent {name!r}. Names are case-sensitive: see `airflow agent-memory agents list`."
    )
