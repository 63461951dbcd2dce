"""Listing, reading and deleting conversations."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime, timedelta

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.conversations.transcript import Message, Status, check_session
from airflow_agent_memory.core.errors import Conflict, NotFound
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import agents, audit, clock, review_policy
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import ownership
from airflow_agent_memory.store import conversations, database, turns
from airflow_agent_memory.store.conversations import Conversation, Owner
from airflow_agent_memory.store.turns import Turn

#: Chat stops a reply after this long.
MAX_REPLY_TIME = timedelta(minutes=10)


@dataclass(frozen=True)
class Session:
    name: str
    #: The DAG that it belongs to, or None if it is the caller's own chat.
    dag_id: str | None
    updated_at: datetime
    message_count: int


@dataclass(frozen=True)
class SessionPage:
    sessions: list[Session]
    total_entries: int


@dataclass(frozen=True, kw_only=True)
class StoredMessage(Message):
    """A message, and what is known of its turn."""

    turn: str
    status: Status
    error: str | None
    author: Author
    #: The DAG whose memory the turn used.
    dag_id: str | None


@dataclass(frozen=True)
class Transcript:
    name: str
    dag_id: str | None
    messages: list[StoredMessage]
    total_entries: int


def page(
    caller: Caller, agent_name: str, limit: int, offset: int = 0, dag_id: str | None = None
) -> SessionPage:
    """The caller's chats and the conversations of DAGs that they may read, the latest first."""
    ownership.require_dag(caller, dag_id)
    agent = agents.use(caller, agent_name)
    owners = ownership.readable(caller, agent, dag_id)
    with database.reading() as connection:
        found, total = conversations.page(connection, agent.id, owners, limit, offset)
        counts = turns.count_messages(connection, [one.id for one in found])
    listed = [Session(one.name, one.dag_id, one.updated_at, counts.get(one.id, 0)) for one in found]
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
) -> Transcript:
    """
    A page of messages, oldest first.

    :param dag_id: With none: the caller's own conversation, or else the only one of that name they may read.
    :param latest: Count ``offset`` back from the last message.
    """
    ownership.require_dag(caller, dag_id)
    agent = agents.use(caller, agent_name)
    check_session(session)
    first, *others = ownership.readable(caller, agent, dag_id, session)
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


def delete(caller: Caller, agent_name: str, session: str, dag_id: str | None = None) -> None:
    """Erase the caller's own conversation, or a DAG's. A repeated call must not reach a DAG's, so name it."""
    owner = ownership.own(caller) if dag_id is None else Owner(dag_id)
    if owner.dag_id is not None:
        review_policy.require_direct_write(caller, "DELETE", Scope(owner.dag_id))
    agent = agents.use(caller, agent_name, "DELETE")
    check_session(session)
    with database.writing() as connection:
        agents.lock(connection, agent)
        if (found := conversations.get(connection, agent.id, owner, session)) is None:
            raise _missing(session)
        conversations.delete(connection, found)
        if found.dag_id is not None:  # The audit log must not tell others of a person's chat.
            scope = Scope(found.dag_id)
            audit.record(connection, caller, "delete_session", scope, agent=agent.name, session=session)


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
    status, error = turn.status, turn.error
    if status == "running" and not turn.author.task_id and clock.now() - turn.updated_at > MAX_REPLY_TIME:
        status, error = "failed", "The process that was answering stopped. Ask again."
    return StoredMessage(
        **vars(message), turn=turn.key, status=status, error=error, author=turn.author, dag_id=turn.dag_id
    )
