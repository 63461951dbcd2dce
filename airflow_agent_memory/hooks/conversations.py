"""The hook's calls on an agent's conversations."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from airflow_agent_memory.core.transcript import Message, ToolCall

if TYPE_CHECKING:
    pass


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


def message_from_json(message: Mapping[str, Any]) -> Message:
    calls = tuple(ToolCall(call["id"], call["name"], call["arguments"]) for call in message["tool_calls"])
    at = datetime.fromisoformat(message["created_at"])
    return Message(
        message["role"], message["content"], at, calls, message["tool_call_id"], message["tool_name"]
    )
