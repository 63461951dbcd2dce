"""What purge, move and clean do to conversations."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from airflow_agent_memory.core.conversations.cleaning import blanker, rewritten
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import audit
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import agents, airflow_tables, conversations, database, turns
from airflow_agent_memory.store.agents import Agent
from airflow_agent_memory.store.conversations import Owner
from airflow_agent_memory.store.database import Connection


def blank(connection: Connection, dag_id: str | None, texts: Iterable[str]) -> None:
    """Erase a purged note's texts, but only from turns that could see it: not from other DAGs' turns."""
    for text in sorted(filter(str.strip, texts), key=len, reverse=True):
        erase = blanker(text)
        # Prefilter on an ASCII word: every database lower-cases it alike, and JSON does not escape it.
        word = max(re.findall(r"[A-Za-z0-9]+", text), key=len, default="")[:100].lower()
        turn_ids = turns.holding(connection, word, dag_id)
        for turn_id, messages in zip(turn_ids, turns.messages_of(connection, turn_ids), strict=True):
            for place, message in enumerate(messages):
                if (blanked := rewritten(message, erase)) != message:
                    turns.replace_message(connection, turn_id, place, blanked)


def move(
    connection: Connection, caller: Caller, locked: Iterable[Agent], old_dag_id: str, new_dag_id: str
) -> int:
    """Move a DAG's conversations to another, merging those of the same name. Returns how many moved."""
    moved, teams = 0, airflow_tables.dag_teams(connection, [new_dag_id])
    for agent in locked:
        for old in conversations.of_agent(connection, agent.id, old_dag_id):
            team = teams.get(new_dag_id, old.team)
            new = conversations.touch(connection, agent.id, Owner(new_dag_id), old.name, old.updated_at, team)
            conversations.merge_into(connection, old, new)
            moved += 1
    turns.rename_dag(connection, old_dag_id, new_dag_id)
    if moved:
        audit.record(connection, caller, "move_sessions", Scope(old_dag_id), to=new_dag_id, sessions=moved)
    return moved


def clean(before: datetime, dry_run: bool) -> Counter[str]:
    dropped: Counter[str] = Counter(conversations=0, turns=0)
    with database.reading() as connection:
        every_agent = agents.all_agents(connection)
    for agent in every_agent:
        with database.writing() as connection:
            agents.lock(connection, agent.id)
            whole, old_turns = conversations.drop_older(connection, agent.id, before, dry_run)
        dropped.update(conversations=whole, turns=old_turns)
    return dropped
