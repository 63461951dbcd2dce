"""The hook's calls on an agent's conversations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow_agent_memory.core.conversations.transcript import Message, ToolCall, check_session
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.hooks.arguments import as_query, checked_name

if TYPE_CHECKING:
    from airflow_agent_memory.hooks.client import MemoryClient

_EVERY_SESSION = 100_000


@dataclass(frozen=True, slots=True)
class Session:
    """A conversation. ``dag_id`` is None for a person's own chat."""

    name: str
    dag_id: str | None
    updated_at: datetime
    message_count: int


@dataclass(frozen=True, slots=True)
class SessionMatch:
    """A turn that a search found."""

    session: str
    dag_id: str | None
    created_at: datetime
    excerpt: str


class ConversationCalls(ABC):
    """A task reaches its own DAG's conversations. With a connection, ``dag_id`` says whose are meant."""

    @abstractmethod
    def get_conn(self) -> MemoryClient: ...

    @abstractmethod
    def _route(self, *rest: str) -> tuple[str, ...]: ...

    def session_list(self, *, dag_id: str | None = None) -> list[Session]:
        """The agent's conversations, the latest first."""
        params = {"dag_id": dag_id, "limit": _EVERY_SESSION}
        return [
            Session(
                one["name"], one["dag_id"], datetime.fromisoformat(one["updated_at"]), one["message_count"]
            )
            for one in self.get_conn().call("GET", *self._route("sessions"), params=params)["sessions"]
        ]

    def session_read(self, session: str, limit: int = 100, *, dag_id: str | None = None) -> list[Message]:
        """A conversation's latest messages, at most 1,000, oldest first."""
        params = {"dag_id": dag_id, "limit": limit, "latest": True}
        answer = self.get_conn().call("GET", *self._session_route(session), params=params)
        return [message_from_json(message) for message in answer["messages"]]

    def session_search(self, query: str, limit: int = 10, *, dag_id: str | None = None) -> list[SessionMatch]:
        """The past turns that match, best first."""
        body = {"q": as_query(query), "limit": limit, "dag_id": dag_id}
        return [
            SessionMatch(
                one["session"], one["dag_id"], datetime.fromisoformat(one["created_at"]), one["excerpt"]
            )
            for one in self.get_conn().call("POST", *self._route("sessions", "search"), body=body)["matches"]
        ]

    def session_delete(self, session: str, *, dag_id: str | None = None) -> None:
        """Erase a conversation for good. It is no error if there is none."""
        with suppress(NotFound):  # The call may be a repeat of one whose answer was lost.
            self.get_conn().request("DELETE", *self._session_route(session), params={"dag_id": dag_id})

    def _session_route(self, session: str) -> tuple[str, ...]:
        check_session(checked_name(session, "The session's name"))
        return self._route("sessions", session)


def message_from_json(message: Mapping[str, Any]) -> Message:
    calls = tuple(ToolCall(call["id"], call["name"], call["arguments"]) for call in message["tool_calls"])
    at = datetime.fromisoformat(message["created_at"])
    return Message(
        message["role"], message["content"], at, calls, message["tool_call_id"], message["tool_name"]
    )
