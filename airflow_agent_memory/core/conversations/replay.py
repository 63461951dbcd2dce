"""Stored messages in a form that every model provider accepts, whichever of them wrote the messages."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import count

from airflow_agent_memory.core.conversations.transcript import Message, paired, steps

_NOT_IN_A_TOOL_NAME = re.compile(r"[^A-Za-z0-9_-]")
_LONGEST_TOOL_NAME = 64


def replayable(history: Sequence[Message]) -> list[Message]:
    """
    With no blank text, and with tool calls that have valid names and new, distinct ids.

    A provider refuses a whole request for one such message, and so every later turn of the conversation.
    """
    numbers = count(1)
    replayed = []
    for first, *results in steps(paired(history)):
        if first.role == "user":
            replayed.append(replace(first, content=_or(first.content, "(Nothing was said.)"), tool_calls=()))
            continue
        # Nine letters and digits is the only form that Mistral takes, and the others take it too.
        calls = tuple(
            replace(call, id=f"past{next(numbers):05}", name=_tool_name(call.name))
            for call in first.tool_calls
        )
        if calls or first.content.strip():
            replayed.append(replace(first, content=_or(first.content, ""), tool_calls=calls))
        replayed += (
            replace(result, content=_or(result.content, "null"), tool_call_id=call.id, tool_name=call.name)
            for call, result in zip(calls, results, strict=True)
        )
    return replayed


def _or(text: str, if_blank: str) -> str:
    return text if text.strip() else if_blank


def _tool_name(name: str) -> str:
    """A model may have called a tool that does not exist, under any name."""
    return _NOT_IN_A_TOOL_NAME.sub("_", name[:_LONGEST_TOOL_NAME]) or "_"
