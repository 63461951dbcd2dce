"""
Listing, reading, searching and deleting conversations.

No argument can name another person, so a caller never reaches the chats of other people. With a ``key``, only
that key's conversations are reached, and without one, no key's.
"""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Annotated

from airflow_agent_memory import settings
from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.transcript import (
    SERVER_STOPPED,
    Message,
    Reason,
    Status,
    check_session,
)
from airflow_agent_memory.core.errors import Conflict, Forbidden, NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search.ranking import rank_texts
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents, answers, audit, clock
from airflow_agent_memory.service.agents import Agent
from airflow_agent_memory.service.callers import Caller, Person, Task
from airflow_agent_memory.service.review import policy
from airflow_agent_memory.service.search.texts import rank
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.store import conversations, database, turns
from airflow_agent_memory.store.conversations import Conversation, Owner
from airflow_agent_memory.store.turns import MessageStart, Turn

#: Chat stops a reply after this long.
MAX_REPLY_TIME = timedelta(minutes=10)

# There is no index, so a search reads only the newest turns, and the start of each message.
_MOST_TURNS = 5000
_MOST_CHARACTERS = 5_000_000
_MESSAGE_CHARACTERS = 16_000
_TOOL_CHARACTERS = 2000

_PASSAGE_LENGTH = 500
_PASSAGES = 4


@dataclass(frozen=True)
class SessionSummary:
    name: str
    #: The DAG that it belongs to, or None if it is the caller's own chat.
    dag_id: str | None
    updated_at: datetime
    message_count: int


@dataclass(frozen=True)
class SessionPage:
    sessions: list[SessionSummary]
    total_entries: int


@dataclass(frozen=True, kw_only=True)
class StoredMessage(Message):
    """A message, with the status and author of its turn."""

    turn: str
    status: Status
    error: str | None
    reason: Reason | None
    author: Author
    #: The DAG whose memory the turn used.
    dag_id: str | None


@dataclass(frozen=True)
class Transcript:
    name: str
    dag_id: str | None
    messages: list[Annotated[StoredMessage, ShownAs(answers.StoredMessageAnswer)]]
    total_entries: int


@dataclass(frozen=True)
class Match:
    session: str
    #: The DAG whose conversation it is, or None for the caller's own chat.
    dag_id: str | None
    created_at: datetime
    #: The start of the request and of the answer, and the passages that match best.
    excerpt: str


def owner_of(caller: Caller) -> Owner:
    """The owner of this caller's conversations: a task's DAG, or the person."""
    if isinstance(caller, Task):
        return Owner(dag_id=caller.author.dag_id)
    if not isinstance(caller, Person):
        return Owner(user_id=f"cli:{caller.author.user}", user_name=caller.author.user)
    # FAB's anonymous user has no id, so all visitors would share one history.
    if caller.user.get_id() in (None, ""):
        raise Forbidden("Conversations belong to a user, and this login names none. Sign in as yourself.")
    return Owner(user_id=f"user:{caller.user.get_id()}", user_name=caller.author.user)


def require_dag(caller: Caller, dag_id: str | None) -> None:
    if dag_id is None:
        return
    if caller.is_triage and dag_id != caller.author.dag_id:  # It may read that DAG's notes, and no more.
        raise Forbidden(f"A task reaches only the conversations of its own DAG, {caller.author.dag_id!r}.")
    caller.require("GET", Scope(dag_id))


def _readable_owners(
    caller: Caller, agent: Agent, dag_id: str | None = None, session: str | None = None
) -> list[Owner]:
    """The caller, then the DAGs that they may read. Or only ``dag_id``: call ``require_dag`` first."""
    if dag_id is not None:
        return [Owner(dag_id)]
    if isinstance(caller, Task):
        return [owner_of(caller)]
    with database.reading() as connection:
        dag_ids = conversations.dags_of(connection, agent.id, session)
    return [owner_of(caller), *map(Owner, sorted(caller.readable_dags(dag_ids)))]


def page(
    caller: Caller,
    agent_name: str,
    limit: int,
    offset: int = 0,
    dag_id: str | None = None,
    key: str | None = None,
) -> SessionPage:
    """The caller's chats and the conversations of DAGs that they may read, the latest first."""
    require_dag(caller, dag_id)
    agent = agents.use(caller, agent_name, key=key)
    owners = _readable_owners(caller, agent, dag_id)
    with database.reading() as connection:
        found, total = conversations.page(connection, agent.id, owners, limit, offset)
        counts = turns.count_messages(connection, [one.id for one in found])
    listed = [SessionSummary(one.name, one.dag_id, one.updated_at, counts.get(one.id, 0)) for one in found]
    return SessionPage(listed, total)


def read(
    caller: Caller,
    agent_name: str,
    session: str,
    limit: int,
    offset: int = 0,
    dag_id: str | None = None,
    *,
    latest: bool = False,
    key: str | None = None,
) -> Transcript:
    """
    A page of messages, oldest first.

    :param dag_id: If None, the caller's own conversation, or else the only readable one with that name.
    :param latest: Count ``offset`` back from the last message.
    """
    require_dag(caller, dag_id)
    agent = agents.use(caller, agent_name, key=key)
    check_session(session)
    first, *others = _readable_owners(caller, agent, dag_id, session)
    with database.reading() as connection:
        found = conversations.get(connection, agent.id, first, session) or _only(
            [conversations.get(connection, agent.id, owner, session) for owner in others[:2]], session
        )
        total = turns.count_messages(connection, [found.id]).get(found.id, 0)
        if latest:
            end = max(total - offset, 0)
            limit, offset = min(limit, end), max(end - limit, 0)
        rows = turns.page(connection, found.id, limit, offset)
    return Transcript(found.name, found.dag_id, [_stored(*row) for row in rows], total)


def delete(
    caller: Caller, agent_name: str, session: str, dag_id: str | None = None, key: str | None = None
) -> None:
    """Erase a conversation. A DAG's needs ``dag_id``, so that a repeated call cannot erase it by accident."""
    owner = owner_of(caller) if dag_id is None else Owner(dag_id)
    if owner.dag_id is not None:
        policy.require_direct_write(caller, "DELETE", Scope(owner.dag_id))
    agent = agents.use(caller, agent_name, "DELETE", key)
    check_session(session)
    with database.writing() as connection:
        agents.lock(connection, agent)
        if (found := conversations.get(connection, agent.id, owner, session)) is None:
            raise _missing(session)
        conversations.delete(connection, found)
        if found.dag_id is not None:  # The audit log must not reveal a person's private chat.
            scope = Scope(found.dag_id, key)
            audit.record(connection, caller, "delete_session", scope, agent=agent.name, session=session)


def search(
    caller: Caller, agent_name: str, query: str, limit: int, dag_id: str | None = None, key: str | None = None
) -> list[Match]:
    """The turns that match, best first."""
    require_dag(caller, dag_id)
    agent = agents.use(caller, agent_name, key=key)
    check_text(query, "The query")
    owners = _readable_owners(caller, agent, dag_id)
    candidates, room = [], _MOST_CHARACTERS
    with database.reading() as connection:
        latest = turns.latest(connection, agent.id, owners, _MOST_TURNS)
        texts = turns.beginnings_of(connection, list(latest), _MESSAGE_CHARACTERS, _TOOL_CHARACTERS)
        for where, said in zip(latest.values(), texts, strict=True):
            candidates.append((where, said))
            if (room := room - sum(len(one.text) for one in said)) < 0:
                break
    candidates.reverse()  # Ties go to the later item, so put the newest last.
    best = rank(["\n".join(one.text for one in said) for _, said in candidates], query, limit)
    return [
        Match(*where, said[0].created_at, _excerpt(said, query))
        for where, said in map(candidates.__getitem__, best)
    ]


def _only(found: list[Conversation | None], session: str) -> Conversation:
    if len(found) > 1:
        raise Conflict(f"Several DAGs have a conversation {session!r}. Say which, with a DAG id.")
    if not found or found[0] is None:
        raise _missing(session)
    return found[0]


def _missing(session: str) -> NotFound:
    return NotFound(
        f"There is no conversation {session!r}. List the agent's sessions, and for a DAG's give its DAG id."
    )


def _stored(turn: Turn, message: Message) -> StoredMessage:
    status, error, reason = turn.status, turn.error, turn.reason
    if turn.lease_until and clock.now() < turn.lease_until:
        status, error, reason = "running", None, None
    elif (
        status == "running"
        and not turn.author.task_id
        and (turn.lease_until or clock.now() - turn.updated_at > MAX_REPLY_TIME)
    ):
        status, error, reason = "failed", SERVER_STOPPED, "server_stopped"
    return StoredMessage(
        **vars(message),
        turn=turn.key,
        status=status,
        error=error,
        reason=reason,
        author=turn.author,
        dag_id=turn.dag_id,
    )


def _excerpt(turn: Sequence[MessageStart], query: str) -> str:
    passages: list[tuple[str, str]] = []
    answer = 0
    for said in filter(lambda said: said.text, turn):
        if said.role == "assistant":
            answer = len(passages)
        passages += [(said.role, text) for text in textwrap.wrap(said.text, _PASSAGE_LENGTH)]
    ranked = rank_texts([text for _, text in passages], query, _PASSAGES, settings.language())
    chosen = sorted(list(dict.fromkeys([0, answer, *ranked]))[:_PASSAGES])
    return "\n".join(": ".join(passages[place]) for place in chosen)
