"""Conversations in an export."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import AwareDatetime, Field

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.cleaning import clean_turn
from airflow_agent_memory.core.conversations.transcript import Message, Status, check_session
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.conversations.recording import clean_error, mask
from airflow_agent_memory.service.upkeep.archive.records import Exporting, Importing, Record
from airflow_agent_memory.store import agents, conversations, turns
from airflow_agent_memory.store.conversations import Owner
from airflow_agent_memory.store.turns import Turn


@dataclass
class ExportedTurn:
    key: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    dag_id: str | None
    status: Status
    error: str | None
    author: Author
    updated_at: AwareDatetime
    messages: Annotated[list[Message], Field(min_length=1)]

    def turn(self) -> Turn:
        error = clean_error(self.error)
        return Turn(self.key, Scope(self.dag_id).dag_id, self.status, error, self.author, self.updated_at)


@dataclass
class ConversationRecord(Record):
    type: ClassVar[str] = "conversation"

    agent: str
    name: str
    dag_id: str | None
    user_id: str | None
    team: str | None
    turns: Annotated[list[ExportedTurn], Field(min_length=1)]

    def restore(self, into: Importing) -> None:
        self._check()
        agent = agents.get(into.connection, self.agent)
        if agent is None or agents.lock(into.connection, agent.id) is None:
            raise InvalidInput("A conversation names an agent that the export lacks. Export it again.")
        owner = Owner(self.dag_id, self.user_id, self.turns[-1].author.user)
        at = max(one.updated_at for one in self.turns)
        target = conversations.touch(
            into.connection, agent.id, owner, self.name, at, self.team, imported=True
        )
        present = {turn.key for turn in turns.of_conversation(into.connection, target).values()}
        for one in self.turns:
            if one.key not in present:
                turns.save(into.connection, target, None, one.turn(), clean_turn(one.messages, mask))
                into.counts["turns"] += 1

    def _check(self) -> None:
        check_session(self.name)
        screening.screen(self.name, "A session's name")
        check_text(f"{self.agent} {self.user_id} {self.team}", "A conversation")
        if (Scope(self.dag_id).dag_id is None) == (self.user_id is None):
            raise InvalidInput("A conversation must belong to one DAG or one person. Export it again.")


RECORDS: tuple[type[Record], ...] = (ConversationRecord,)


def export(out: Exporting) -> Iterator[Record]:
    for agent in agents.all_agents(out.connection):
        for one in conversations.of_agent(out.connection, agent.id):
            stored = turns.of_conversation(out.connection, one.id)
            said = zip(stored.values(), turns.messages_of(out.connection, list(stored)), strict=True)
            if exported := [ExportedTurn(**vars(turn), messages=found) for turn, found in said if found]:
                out.counts["turns"] += len(exported)
                yield ConversationRecord(agent.name, one.name, one.dag_id, one.user_id, one.team, exported)
