"""The hook's conversation calls. Every task imports this, so the secret check is imported on use."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from airflow_agent_memory.core.conversations.transcript import Message, Status, check_session
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.hooks.arguments import as_query, checked, checked_name
from airflow_agent_memory.hooks.results import Session, SessionMatch, from_json

if TYPE_CHECKING:
    from airflow_agent_memory.hooks.client import MemoryClient

_MAX_SESSIONS = 100_000


class ConversationCalls(ABC):
    """A task reaches its own DAG's conversations. With a connection, ``dag_id`` selects the DAG."""

    @abstractmethod
    def get_conn(self) -> MemoryClient: ...

    @abstractmethod
    def _route(self, *rest: str) -> tuple[str, ...]: ...

    @abstractmethod
    def _params(self, **params: Any) -> dict[str, Any]: ...

    def session_list(self, *, dag_id: str | None = None) -> list[Session]:
        """The agent's conversations, the latest first."""
        params = self._params(dag_id=dag_id, limit=_MAX_SESSIONS)
        answer = self.get_conn().call("GET", *self._route("sessions"), params=params)
        return from_json(list[Session], answer["sessions"])

    def session_read(self, session: str, limit: int = 100, *, dag_id: str | None = None) -> list[Message]:
        """A conversation's latest messages, at most 1,000, oldest first."""
        params = self._params(dag_id=dag_id, limit=limit, latest=True)
        answer = self.get_conn().call("GET", *self._session_route(session), params=params)
        return from_json(list[Message], answer["messages"])

    def session_search(self, query: str, limit: int = 10, *, dag_id: str | None = None) -> list[SessionMatch]:
        """The past turns that match, best first."""
        body = {"q": as_query(query), "limit": limit, "dag_id": dag_id}
        answer = self.get_conn().call(
            "POST", *self._route("sessions", "search"), params=self._params(), body=body
        )
        return from_json(list[SessionMatch], answer["matches"])

    def session_delete(self, session: str, *, dag_id: str | None = None) -> None:
        """Erase a conversation for good. It is no error if there is none."""
        with suppress(NotFound):  # This may be a retry of a request whose response was lost.
            self.get_conn().request(
                "DELETE", *self._session_route(session), params=self._params(dag_id=dag_id)
            )

    def _session_route(self, session: str) -> tuple[str, ...]:
        check_session(checked_name(session, "The session's name"))
        return self._route("sessions", session)


class OpenTurn:
    """
    A turn being recorded. The constructor stores its start, and sets ``history`` to the earlier messages.

    :param turn_key: Equal for every try of one run, which then share one turn.
    :param key: The key of the agent whose conversation it is.
    :param replay: Get the same history as the previous try did.
    """

    def __init__(
        self,
        client: MemoryClient,
        agent: str,
        session: str | None,
        turn_key: str,
        messages: Sequence[Message],
        *,
        dag_id: str | None,
        key: str | None,
        replay: bool,
    ) -> None:
        body = {
            "session": session and checked(session, "The session's name"),
            "key": turn_key,
            "messages": _json(messages),
            "dag_id": dag_id,
            "replay": replay,
        }
        self._params = {"key": key}
        begun = client.call("POST", "agents", agent, "turns", params=self._params, body=body)
        self.session: str = begun["session"]
        self.history = from_json(list[Message], begun["history"])
        self._client = client
        self._path = ("agents", agent, "turns", begun["turn"])

    def save(self, status: Status, messages: Sequence[Message], error: str | None = None) -> None:
        from airflow_agent_memory.hooks.masker import mask

        body = {"session": self.session, "status": status, "messages": _json(messages)}
        self._client.request(
            "PUT", *self._path, params=self._params, body={**body, "error": error and mask(error)}
        )


def _json(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Masked here, because only this process knows the values in Airflow's masker."""
    from airflow_agent_memory.core.conversations.cleaning import clean_turn
    from airflow_agent_memory.hooks.masker import mask

    return [{**asdict(one), "created_at": one.created_at.isoformat()} for one in clean_turn(messages, mask)]
