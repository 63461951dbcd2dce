"""Export and import of conversations."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.cleaning import clean_turn
from airflow_agent_memory.core.conversations.transcript import Message, check_session
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope, check_dag_id
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.conversations.recording import clean_error
from airflow_agent_memory.service.upkeep.archive.context import Checking, Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    ConversationRecord,
    ExportedTurn,
    Record,
)
from airflow_agent_memory.service.upkeep.archive.workspace import locked
from airflow_agent_memory.store import agents, conversations, database, turns
from airflow_agent_memory.store.conversations import Owner
from airflow_agent_memory.store.turns import Turn

_TURNS_AT_ONCE = 20


def restore(records: Iterator[ConversationRecord], into: Importing) -> None:
    for record in records:
        owner = Owner(record.dag_id, record.user_id, record.turns[-1].author.user)
        with database.reading() as connection:
            agent = agents.get(connection, record.agent, record.key)
            found = agent and conversations.get(connection, agent.id, owner, record.name)
            present = (
                {turn.key for turn in turns.of_conversation(connection, found.id).values()} if found else ()
            )
        if agent is None and agents.row_name(record.agent, record.key) not in into.agents:
            raise InvalidInput("A conversation names an agent that the export lacks. Export it again.")
        for batch in database.batches(
            (one for one in record.turns if one.key not in present), _TURNS_AT_ONCE
        ):
            into.counts["turns"] += len(batch)
            if not into.options.dry_run:
                _add_turns(record, owner, batch, into)


def _add_turns(record: ConversationRecord, owner: Owner, batch: list[ExportedTurn], into: Importing) -> None:
    cleaned = [
        (
            Turn(
                one.key,
                one.dag_id,
                one.status,
                clean_error(one.error),
                one.author.to(Author),
                one.updated_at,
                one.reason,
            ),
            clean_turn([message.to(Message) for message in one.messages], screening.mask),
        )
        for one in batch
    ]
    with into.transactions.writing() as connection:
        agent, at = locked(connection, record.agent, record.key), max(one.updated_at for one in batch)
        target = conversations.touch(connection, agent.id, owner, record.name, at, record.team, imported=True)
        for turn, messages in cleaned:
            # A moved conversation can repeat a key, so only the same time too means that it is there.
            found = turns.find(connection, target, turn.key)
            if not found or found[1].updated_at != turn.updated_at:
                turns.save(connection, target, None, turn, messages)


def check(record: ConversationRecord, checking: Checking) -> None:
    check_session(record.name)
    checking.history("A session's name", record.name)
    for dag_id in filter(None, {turn.dag_id for turn in record.turns}):
        check_dag_id(dag_id)
    check_text(f"{record.agent} {record.key} {record.user_id} {record.team}", "A conversation")
    if (Scope(record.dag_id).dag_id is None) == (record.user_id is None):
        raise InvalidInput("A conversation must belong to one DAG or one person. Export it again.")


def export(out: Exporting) -> Iterator[Record]:
    for agent in agents.all_agents(out.connection) if out.options.has_agents else ():
        for one in conversations.of_agent(out.connection, agent.id):
            stored = turns.of_conversation(out.connection, one.id)
            said = zip(stored.values(), turns.messages_of(out.connection, list(stored)), strict=True)
            if exported := [
                ExportedTurn.of(vars(turn) | {"messages": found}) for turn, found in said if found
            ]:
                out.counts["turns"] += len(exported)
                yield ConversationRecord(
                    agent=agent.name,
                    key=agent.key,
                    name=one.name,
                    dag_id=one.dag_id,
                    user_id=one.user_id,
                    team=one.team,
                    turns=exported,
                )
