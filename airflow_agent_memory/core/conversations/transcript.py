"""The messages of a conversation, as they are stored, served and exported. It is a released format."""

from __future__ import annotations

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.scope import MAX_NAME_LENGTH

Role = Literal["user", "assistant", "tool"]
#: A turn is ``running`` until its run ends, and also while it waits for a tool call to be approved.
Status = Literal["running", "done", "failed"]
#: Why a chat reply did not finish. docs/conversations.md explains each.
Reason = Literal[
    "refused",
    "length",
    "content_filter",
    "connection_lost",
    "stopped",
    "timed_out",
    "server_stopped",
    "not_started",
    "error",
]

SERVER_STOPPED = "The server stopped before the reply was complete. Your message is saved; ask again."
_NO_RESULT = "This call has no result: the run stopped before it came."


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Message:
    """An ``assistant`` message may call tools. A ``tool`` message is the result of one such call."""

    role: Role
    content: str
    created_at: datetime
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    tool_name: str | None = None


def check_session(name: str) -> None:
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        raise InvalidInput(f"A session's name must have 1 to {MAX_NAME_LENGTH} characters. Choose another.")
    if any(character == "/" or unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise InvalidInput("The session's name holds a slash or a control character. Remove it.")


def steps(messages: Iterable[Message]) -> list[list[Message]]:
    """Each message with the results that follow it. A step is never split."""
    grouped: list[list[Message]] = []
    for message in messages:
        if message.role != "tool":
            grouped.append([message])
        elif grouped:
            grouped[-1].append(message)
    return grouped


def paired(messages: Sequence[Message]) -> list[Message]:
    """With exactly one result after each tool call, as every model's API demands."""
    whole = []
    for first, *rest in steps(messages):
        # Some providers give every call the same id. Their results are then in the calls' order.
        results = defaultdict(list)
        for result in reversed(rest):
            results[result.tool_call_id].append(result)
        whole.append(first)
        for call in first.tool_calls:
            missing = Message("tool", _NO_RESULT, first.created_at, (), call.id, call.name)
            whole.append(results[call.id].pop() if results[call.id] else missing)
    return whole
