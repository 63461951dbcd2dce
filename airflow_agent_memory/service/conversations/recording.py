"""Recording a turn: ``begin`` reserves its place in the conversation, and ``save`` stores its messages."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

from airflow_agent_memory import settings
from airflow_agent_memory.core.conversations.cleaning import clean_text, clean_turn
from airflow_agent_memory.core.conversations.transcript import Message, Status, check_session
from airflow_agent_memory.core.conversations.trimming import trim
from airflow_agent_memory.core.errors import Conflict, NotFound
from airflow_agent_memory.core.scope import MAX_NAME_LENGTH, Scope
from airflow_agent_memory.service import agents, answers, clock, screening
from airflow_agent_memory.service.callers import Caller, Task
from airflow_agent_memory.service.conversations import sessions
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.store import airflow_tables, conversations, database, turns
from airflow_agent_memory.store.conversations import Owner, digest
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.turns import Turn

_MOST_TURNS_SHOWN = 1000
_MAX_ERROR_LENGTH = 1000


@dataclass(frozen=True)
class Begun:
    session: str
    turn: str
    #: The earlier messages to show the model, oldest first.
    history: list[Annotated[Message, ShownAs(answers.MessageAnswer)]]


def begin(
    caller: Caller,
    agent_name: str,
    session: str | None,
    turn_key: str,
    messages: Sequence[Message],
    *,
    dag_id: str | None = None,
    replay: bool = False,
    key: str | None = None,
) -> Begun:
    """
    Store a turn's first messages. An earlier turn with the same ``turn_key`` is replaced in place.

    :param session: If None, the run gets a conversation of its own, and no history.
    :param dag_id: The DAG whose notes are in use. A person is also shown its session of that name.
    :param replay: Show the same earlier turns as the last time that this turn began.
    """
    if dag_id is not None:
        caller.require("GET", Scope(dag_id))
    agent = agents.use(caller, agent_name, "POST", key)
    owner, author = sessions.owner_of(caller), caller.author
    turn_key = digest(author.dag_id, author.run_id, author.task_id, author.map_index, turn_key)
    if session is not None:
        check_session(session)
        screening.screen(session, "The session's name")
    name = session or _name_of_run(caller, turn_key)
    messages = clean_turn(messages, screening.mask)
    turn = Turn(turn_key, dag_id or owner.dag_id, "running", None, author, clock.now())
    with database.writing() as connection:
        agents.lock(connection, agent)
        team = owner.dag_id and airflow_tables.dag_teams(connection, [owner.dag_id]).get(owner.dag_id)
        conversation_id = conversations.touch(connection, agent.id, owner, name, turn.updated_at, team)
        earlier = turns.find(connection, conversation_id, turn_key)
        turn_id = turns.save(connection, conversation_id, earlier and earlier[0], turn, messages)
        if session is None:
            return Begun(name, turn_key, [])
        of_dag = None
        if dag_id is not None and not isinstance(caller, Task):
            of_dag = conversations.get(connection, agent.id, Owner(dag_id), name)
        sources = {conversation_id, of_dag.id} if of_dag else {conversation_id}
        return Begun(name, turn_key, _history(connection, sources, turn_id, replay))


def save(
    caller: Caller,
    agent_name: str,
    session: str,
    turn_key: str,
    status: Status,
    messages: Sequence[Message] | None,
    error: str | None = None,
    key: str | None = None,
) -> None:
    """Update a turn that this caller began. ``turn_key`` is from ``Begun``. Without messages, they stay."""
    # Not created here, so that a run which ends after its key was erased leaves nothing behind.
    agent = agents.partition(caller, agents.use(caller, agent_name, "POST"), key)
    owner = sessions.owner_of(caller)
    check_session(session)
    messages = messages and clean_turn(messages, screening.mask)
    error = clean_error(error)
    with database.writing() as connection:
        agents.lock(connection, agent)
        conversation = conversations.get(connection, agent.id, owner, session)
        found = conversation and turns.find(connection, conversation.id, turn_key)
        if not conversation or not found:
            raise NotFound("The turn was not stored: its conversation was deleted or moved while it ran.")
        turn_id, turn = found
        if isinstance(caller, Task) and turn.author != caller.author:
            raise Conflict(f"The turn was not stored: it is now that of {turn.author}.")
        turn = replace(turn, status=status, error=error, updated_at=clock.now())
        conversations.touch(connection, agent.id, owner, session, turn.updated_at, None)
        turns.save(connection, conversation.id, turn_id, turn, messages)


def clean_error(error: str | None) -> str | None:
    return error and clean_text(error, _MAX_ERROR_LENGTH, screening.mask)


def _history(connection: Connection, sources: set[int], turn_id: int, replay: bool) -> list[Message]:
    candidates = turns.shown_to(connection, turn_id) if replay else None
    if candidates is None:
        candidates = turns.before(connection, sources, turn_id, _MOST_TURNS_SHOWN)
    shown = trim(turns.messages_of(connection, candidates), settings.session_budget())
    turns.set_shown(connection, turn_id, candidates[: len(shown)])
    return [message for turn in reversed(shown) for message in turn]


def _name_of_run(caller: Caller, key: str) -> str:
    author = caller.author
    if author.task_id is None:
        return f"run-{key[:12]}"
    mapped = "" if author.map_index == -1 else f".{author.map_index}"
    name = f"{author.task_id}{mapped}@{author.run_id}"
    usable = "".join(letter if letter.isprintable() and letter != "/" else "_" for letter in name)
    return name if usable[:MAX_NAME_LENGTH] == name else f"{usable[: MAX_NAME_LENGTH - 13]}-{key[:12]}"
