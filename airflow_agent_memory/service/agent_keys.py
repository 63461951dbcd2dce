"""The keys of agents: listing them, and erasing what they hold. ``agents.use`` opens one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.scope import check_key
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import agents as stored_agents
from airflow_agent_memory.store import conversations, database


@dataclass(frozen=True)
class KeyUsage:
    """Sizes are in bytes, and leave out the files that all keys share."""

    key: str
    file_count: int
    size: int
    history_size: int
    created_at: datetime


@dataclass(frozen=True)
class KeyPage:
    keys: list[KeyUsage]
    total_entries: int


@dataclass(frozen=True)
class ErasedKey:
    """What a key held in one agent. Its file history, proposals and held changes went too."""

    agent: str
    files: int
    conversations: int


def page(caller: Caller, name: str, limit: int, offset: int = 0, prefix: str = "") -> KeyPage:
    """The agent's keys that start with ``prefix``, in order."""
    agents.require(caller, "GET", "list an agent's keys")
    agent = agents.use(caller, name)
    check_text(prefix, "The prefix")
    with database.reading() as connection:
        found = stored_agents.keys_of(connection, agent, limit, offset, prefix)
        total = stored_agents.count_keys(connection, agent, prefix)
    usage = [
        KeyUsage(str(one.key), one.file_count, one.size, one.history_size, one.created_at) for one in found
    ]
    return KeyPage(usage, total)


def erase(caller: Caller, key: str, *, dry_run: bool = False) -> list[ErasedKey]:
    """Erase for good all that the key holds in every agent. Notes are not an agent's, and stay."""
    agents.require(caller, "DELETE", "erase a key")
    check_key(key)
    with database.reading() as connection:
        found = stored_agents.with_key(connection, key)
    return [erased for agent in found if (erased := _erase(caller, agent, dry_run))]


def delete(caller: Caller, name: str, key: str) -> ErasedKey:
    """As :func:`erase`, in one agent."""
    agents.require(caller, "DELETE", "erase a key")
    if erased := _erase(caller, agents.use(caller, name, "DELETE", key), dry_run=False):
        return erased
    raise NotFound(f"The agent {name!r} has nothing for that key. Keys are case-sensitive.")


def _erase(caller: Caller, seen: Agent, dry_run: bool) -> ErasedKey | None:
    with database.reading() if dry_run else database.writing() as connection:
        if (agent := seen if dry_run else stored_agents.lock(connection, seen.id)) is None:
            return None
        erased = ErasedKey(agent.name, agent.file_count, conversations.count(connection, agent.id))
        if not dry_run:
            stored_agents.delete(connection, agent)
            agents.record_audit(connection, caller, "erase_agent_key", agent)
    return erased
