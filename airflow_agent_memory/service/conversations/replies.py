"""A chat reply's turn, from the person's message to the reply's end. Any replica can ask it to stop."""

from __future__ import annotations

from datetime import timedelta

from airflow_agent_memory.core.conversations.transcript import Message, Reason, Status, check_session
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.service import agents, clock
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.conversations import recording, sessions
from airflow_agent_memory.store import conversations, database, replies, turns

#: If its lease is not renewed for this long, a reply's process is taken to be dead.
_LEASE = timedelta(seconds=30)


class ReplyTurn:
    """The constructor stores the message. Then call ``keep_alive`` every few seconds, until ``end``."""

    def __init__(
        self,
        caller: Caller,
        agent_name: str,
        session: str,
        run_id: str,
        content: str,
        dag_id: str | None,
        key: str | None = None,
    ) -> None:
        said = [Message("user", content, clock.now())]
        self.key = recording.begin(caller, agent_name, session, run_id, said, dag_id=dag_id, key=key).turn
        agent, owner = agents.use(caller, agent_name, key=key), sessions.owner_of(caller)
        self._renewed_at = clock.now()
        with database.writing() as connection:
            agents.lock(connection, agent)
            conversation = conversations.get(connection, agent.id, owner, session)
            found = conversation and turns.find(connection, conversation.id, self.key)
            if not conversation or not found:
                raise NotFound("The conversation was deleted just now. Send the message again.")
            self._id = found[0]
            replies.drop_unanswered_copy(connection, conversation.id, self._id)
            replies.renew(connection, self._id, self._renewed_at + _LEASE)

    def keep_alive(self) -> None:
        if (now := clock.now()) - self._renewed_at > _LEASE / 3:
            with database.writing() as connection:
                replies.renew(connection, self._id, now + _LEASE)
            self._renewed_at = now

    def must_stop(self) -> bool:
        with database.reading() as connection:
            return replies.must_stop(connection, self._id)

    def end(self, status: Status, reason: Reason | None, message: str | None) -> None:
        message = recording.clean_error(message)
        with database.writing() as connection:
            replies.end(connection, self._id, status, reason, message)


def stop(caller: Caller, agent_name: str, session: str, key: str | None = None) -> int:
    """Ask the replies that are being written in the caller's own conversation to stop. Returns how many."""
    agents.require(caller, "POST", "chat")
    agent, owner = agents.use(caller, agent_name, key=key), sessions.owner_of(caller)
    check_session(session)
    with database.writing() as connection:
        conversation = conversations.get(connection, agent.id, owner, session)
        return replies.ask_to_stop(connection, conversation.id, clock.now()) if conversation else 0
