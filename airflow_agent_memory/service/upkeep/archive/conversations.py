"""Export and import of conversations."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.cleaning import clean_turn
from airflow_agent_memory.core.conversations.transcript import Message, check_session
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.conversations.recording import clean_error, mask
from airflow_agent_memory.service.upkeep.archive.context import Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    ConversationRecord,
    ExportedTurn,
    Record,
)
from airflow_agent_memory.store import agents, conversations, turns
from airflow_agent_memory.store.conversations import Owner
from airflow_agent_memory.store.turns import Turn


def restore_conversation(record: ConversationRecord, into: Importing) -> None:
    _check(record)
    agent = agents.get(into.connection, record.agent)
    if agent is None or agents.lock(into.connection, agent.id) is None:
        raise InvalidInput("A conversation names an agent that the export lacks. Export it again.")
    owner = Owner(record.dag_id, record.user_id, record.turns[-1].author.user)
    at = max(one.updated_at for one in record.turns)
    target = conversations.touch(
        into.connection, agent.id, owner, record.name, at, record.team, imported=True
    )
    present = {turn.key for turn in turns.of_conversation(into.connection, target).values()}
    for one in record.turns:
        if one.key not in present:
            author, messages = one.author.to(Author), [message.to(Message) for message in one.messages]
            turn = Turn(
                one.key, Scope(one.dag_id).dag_id, one.status, clean_error(one.error), author, one.updated_at
            )
            turns.save(into.connection, target, None, turn, clean_turn(messages, mask))
            into.counts["turns"] += 1


def _check(record: ConversationRecord) -> None:
    check_session(record.name)
    screening.screen(record.name, "A session's name")
    check_text(f"{record.agent} {record.user_id} {record.team}", "A conversation")
    if (Scope(record.dag_id).dag_id is None) == (record.user_id is None):
        raise InvalidInput("A conversation must belong to one DAG or one person. Export it again.")


def export(out: Exporting) -> Iterator[Record]:
    for agent in agents.all_agents(out.connection):
        for one in conversations.of_agent(out.connection, agent.id):
            stored = turns.of_conversation(out.connection, one.id)
            said = zip(stored.values(), turns.messages_of(out.connection, list(stored)), strict=True)
            if exported := [
                ExportedTurn.of(vars(turn) | {"messages": found}) for turn, found in said if found
            ]:
                out.counts["turns"] += len(exported)
                yield ConversationRecord(
                    agent=agent.name,
                    name=one.name,
                    dag_id=one.dag_id,
                    user_id=one.user_id,
                    team=one.team,
                    turns=exported,
                )
