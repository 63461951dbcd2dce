"""Search of past turns, ranked as notes are."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.search.ranking import rank_texts
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import ownership
from airflow_agent_memory.store import database, turns
from airflow_agent_memory.store.turns import Said

# Nothing is indexed ahead, so a search reads only the newest turns, and the start of each message.
_MOST_TURNS = 5000
_MOST_CHARACTERS = 5_000_000
_OF_A_MESSAGE = 16_000
_OF_TOOL_TRAFFIC = 2000

_PASSAGE_LENGTH = 500
_PASSAGES = 4


@dataclass(frozen=True)
class Match:
    session: str
    #: The DAG whose conversation it is, or None for the caller's own chat.
    dag_id: str | None
    created_at: datetime
    #: The start of the request and of the answer, and the passages that match best.
    excerpt: str


def search(caller: Caller, agent_name: str, query: str, limit: int, dag_id: str | None = None) -> list[Match]:
    """The turns that match, best first."""
    ownership.require_dag(caller, dag_id)
    agent = agents.use(caller, agent_name)
    check_text(query, "The query")
    owners = ownership.readable(caller, agent, dag_id)
    candidates, room = [], _MOST_CHARACTERS
    with database.reading() as connection:
        latest = turns.latest(connection, agent.id, owners, _MOST_TURNS)
        texts = turns.beginnings_of(connection, list(latest), _OF_A_MESSAGE, _OF_TOOL_TRAFFIC)
        for where, said in zip(latest.values(), texts, strict=True):
            candidates.append((where, said))
            if (room := room - sum(len(one.text) for one in said)) < 0:
                break
    candidates.reverse()  # Of equal matches the later one wins, which must be the newer.
    best = rank_texts(["\n".join(one.text for one in said) for _, said in candidates], query, limit)
    return [
        Match(*where, said[0].created_at, _excerpt(said, query))
        for where, said in map(candidates.__getitem__, best)
    ]


def _excerpt(turn: Sequence[Said], query: str) -> str:
    passages: list[tuple[str, str]] = []
    answer = 0
    for said in filter(lambda said: said.text, turn):
        if said.role == "assistant":
            answer = len(passages)
        passages += [(said.role, text) for text in textwrap.wrap(said.text, _PASSAGE_LENGTH)]
    ranked = rank_texts([text for _, text in passages], query, _PASSAGES)
    chosen = sorted(list(dict.fromkeys([0, answer, *ranked]))[:_PASSAGES])
    return "\n".join(": ".join(passages[place]) for place in chosen)
