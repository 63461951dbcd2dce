"""What purge, move and clean do to conversations."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import partial

from airflow_agent_memory.core.conversations.cleaning import blanker, rewritten
from airflow_agent_memory.core.phrases import Phrase
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import audit
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.upkeep import batches
from airflow_agent_memory.store import agents, airflow_tables, conversations, database, turns
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.conversations import Owner
from airflow_agent_memory.store.database import Connection

_CONVERSATIONS_AT_ONCE = 50


def blank(connection: Connection, dag_id: str | None, texts: Iterable[str]) -> None:
    """Erase a purged note's texts, but only from turns that could see it: not from other DAGs' turns."""
    for text in sorted(filter(str.strip, texts), key=len, reverse=True):
        erase = blanker(text)
        # Prefilter on an ASCII word: every database lower-cases it alike, and JSON does not escape it.
        turn_ids = turns.holding(connection, Phrase(text).hint, dag_id)
        for turn_id, messages in zip(turn_ids, turns.messages_of(connection, turn_ids), strict=True):
            for place, message in enumerate(messages):
                if (blanked := rewritten(message, erase)) != message:
                    turns.replace_message(connection, turn_id, place, blanked)


def move(caller: Caller, old_dag_id: str, new_dag_id: str) -> bool:
    """Move a DAG's conversations to another, merging those of the same name. Returns whether it had any."""
    with database.reading() as connection:
        every_agent, turn_ids = agents.all_agents(connection), turns.ids_of_dag(connection, old_dag_id)
    for batch in database.batches(turn_ids, batches.ROWS_AT_ONCE):
        with database.writing() as connection:
            turns.set_dag(connection, batch, new_dag_id)
    moved = False
    for agent in every_agent:
        while _move_some(caller, agent, old_dag_id, new_dag_id):
            moved = True
    return moved


def _move_some(caller: Caller, agent: Agent, old_dag_id: str, new_dag_id: str) -> bool:
    with database.writing() as connection:
        agents.lock(connection, agent.id)
        some = conversations.of_agent(connection, agent.id, old_dag_id, _CONVERSATIONS_AT_ONCE)
        if not some:
            return False
        teams = airflow_tables.dag_teams(connection, [new_dag_id])
        for old in some:
            team = teams.get(new_dag_id, old.team)
            new = conversations.touch(connection, agent.id, Owner(new_dag_id), old.name, old.updated_at, team)
            conversations.merge_into(connection, old, new)
        audit.record(
            connection, caller, "move_sessions", Scope(old_dag_id), to=new_dag_id, sessions=len(some)
        )
    return True


def clean(before: datetime, dry_run: bool) -> Counter[str]:
    dropped: Counter[str] = Counter(conversations=0, turns=0)
    with database.reading() as connection:
        every_agent = agents.all_agents(connection)
    for agent in every_agent:
        lock = partial(agents.lock, agent_id=agent.id)
        dropped["turns"] += batches.drop(conversations.old_turns(agent.id, before), dry_run, lock)
        dropped["conversations"] += batches.drop(
            conversations.old_conversations(agent.id, before), dry_run, lock
        )
    return dropped
