"""Prepare a turn for storage: mask secrets, limit its size, and clean out invalid characters."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import reduce
from typing import Any

from airflow_agent_memory.core.conversations.transcript import Message, ToolCall, steps
from airflow_agent_memory.core.phrases import Phrase

Rewrite = Callable[[str], str]

MAX_MESSAGE_LENGTH = 100_000
_MAX_TOOL_LENGTH = 20_000
_MAX_MESSAGES = 1000
#: As JSON, which leaves room in the 2 MB that a request's body may have.
_MAX_TURN_BYTES = 1_400_000
_MAX_NAME_LENGTH = 200
_MAX_DEPTH = 20
# Longer than any secret but a private key, which is known by its first line.
_MARGIN = 4096
_CUT = "\n[The rest was cut.]"
_PURGED = "[purged]"
_SHORT_NOTE = 8
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")


def clean_turn(messages: Sequence[Message], mask: Rewrite) -> list[Message]:
    kept = _first_and_last(messages)
    longest = MAX_MESSAGE_LENGTH
    # Cutting is cheap and masking is not, so the length is settled first.
    while longest > 100 and _size(_clean(message, longest, str) for message in kept) > _MAX_TURN_BYTES:
        longest //= 2
    return [_clean(message, longest, mask) for message in kept]


def clean_text(text: str, longest: int, mask: Rewrite = str) -> str:
    if len(text) <= longest:
        return mask(_storable(text))
    # A secret that is cut in two is not recognised, so the last cut comes after masking.
    head = mask(_storable(text[: longest + _MARGIN]))
    if len(text) > longest + _MARGIN:
        head = head[:-_MARGIN]
    return head[: max(longest - len(_CUT), 0)] + _CUT


def blanker(text: str) -> Rewrite:
    """A function that redacts a note's text where it stands whole: not "limit is 10" in "limit is 1000"."""
    # "Yes" must not vanish from every sentence.
    phrase = Phrase(text, "values" if len(text) < _SHORT_NOTE else "tokens")
    return lambda content: phrase.replace(content, _PURGED)


def blanker_of_all(texts: Iterable[str]) -> Rewrite:
    """A function that redacts several notes, longest first, since it may contain the others."""
    blankers = [blanker(text) for text in sorted(filter(str.strip, texts), key=len, reverse=True)]
    return lambda content: reduce(lambda rest, erase: erase(rest), blankers, content)


def rewritten(message: Message, rewrite: Rewrite) -> Message:
    calls = tuple(replace(call, arguments=_each_text(call.arguments, rewrite)) for call in message.tool_calls)
    return replace(message, content=rewrite(message.content), tool_calls=calls)


def _first_and_last(messages: Sequence[Message]) -> list[Message]:
    """Shorten a very long run to the request and the steps that led to the answer."""
    if len(messages) <= _MAX_MESSAGES:
        return list(messages)
    return [messages[0], *(message for step in steps(messages[1 - _MAX_MESSAGES :]) for message in step)]


def _clean(message: Message, longest: int, mask: Rewrite) -> Message:
    for_tools = min(longest, _MAX_TOOL_LENGTH)
    if message.role == "tool":
        content = _clean_result(message.content, for_tools, mask)
    else:
        content = clean_text(message.content, longest, mask)
    calls = tuple(
        ToolCall(_name(call.id), _name(call.name, mask), _clean_arguments(call.arguments, for_tools, mask))
        for call in message.tool_calls[:_MAX_MESSAGES]
    )
    call_id = message.tool_call_id and _name(message.tool_call_id)
    tool = message.tool_name and _name(message.tool_name, mask)
    return Message(message.role, content, _moment(message.created_at), calls, call_id, tool)


def _clean_result(text: str, longest: int, mask: Rewrite) -> str:
    """JSON's escapes can hide a secret, so its strings are also masked one by one."""
    if (value := _parsed(text)) is not None:
        masked = _each_text(value, lambda inner: clean_text(inner, longest, mask))
        text = text if masked == value else json.dumps(masked, ensure_ascii=False)
    return clean_text(text, longest, mask)


def _clean_arguments(arguments: dict[str, Any], longest: int, mask: Rewrite) -> dict[str, Any]:
    # Masked once more as a whole, because in {"password": "..."} only the name gives the value away.
    values = _each_text(arguments, lambda text: clean_text(text, longest // 2, mask))
    whole = clean_text(json.dumps(values, ensure_ascii=False, default=str), longest, mask)
    value = _parsed(whole)
    return value if isinstance(value, dict) else {"arguments": whole}


def _parsed(text: str) -> Any:
    if not text.startswith(("{", "[")) or len(text) > MAX_MESSAGE_LENGTH:
        return None
    try:
        return json.loads(text, parse_constant=str)
    except (ValueError, RecursionError):
        return None


def _each_text(value: Any, rewrite: Rewrite, depth: int = 0) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if not isinstance(value, dict | list):
        return value
    if depth == _MAX_DEPTH:
        return _CUT.strip()
    if isinstance(value, list):
        return [_each_text(item, rewrite, depth + 1) for item in value]
    return {_storable(str(name)): _each_text(item, rewrite, depth + 1) for name, item in value.items()}


def _name(text: str, mask: Rewrite = str) -> str:
    return mask(_storable(text[:_MAX_NAME_LENGTH]))[:_MAX_NAME_LENGTH]


def _moment(at: datetime) -> datetime:
    return min(max(at.replace(tzinfo=at.tzinfo or UTC), _EARLIEST), _LATEST)


def _storable(text: str) -> str:
    return _UNSTORABLE.sub("\ufffd", text)


def _size(messages: Iterable[Message]) -> int:
    return sum(len(json.dumps([one.content, *map(vars, one.tool_calls)])) for one in messages)
