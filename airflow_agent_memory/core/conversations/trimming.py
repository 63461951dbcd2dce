"""Trim conversation history to a token budget."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence

from airflow_agent_memory.core.conversations.cleaning import clean_text
from airflow_agent_memory.core.conversations.transcript import Message, paired
from airflow_agent_memory.core.prompt import count_tokens

# What a provider adds to each message for its role and framing.
_TOKENS_PER_MESSAGE = 4
_SHORTEST_USEFUL = 40


def trim(newest_first: Iterable[Sequence[Message]], budget: int) -> list[list[Message]]:
    """
    The latest turns that fit the budget, newest first.

    A turn is shown whole, or else as its request and answer alone, so no tool call is split from its result.
    """
    kept: list[list[Message]] = []
    for turn in newest_first:
        shown = paired(turn)
        if tokens(shown) > budget:
            shown = _outline(turn)
        if tokens(shown) > budget:
            return kept or _shortened(shown, budget)
        kept.append(shown)
        budget -= tokens(shown)
    return kept


def tokens(messages: Iterable[Message]) -> int:
    return sum(_TOKENS_PER_MESSAGE + count_tokens(text_of(message)) for message in messages)


def text_of(message: Message) -> str:
    calls = (f"{call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in message.tool_calls)
    return "\n".join(filter(None, [message.content, *calls]))


def _outline(turn: Sequence[Message]) -> list[Message]:
    requests = [message for message in turn if message.role == "user"]
    # A structured answer is a tool call, which is given as text here.
    answers = [message for message in turn if message.role == "assistant"][-1:]
    return [Message(message.role, text_of(message), message.created_at) for message in requests + answers]


def _shortened(outline: Sequence[Message], budget: int) -> list[list[Message]]:
    longest = 4 * budget
    while longest >= _SHORTEST_USEFUL:
        shown = [Message(one.role, clean_text(one.content, longest), one.created_at) for one in outline]
        if tokens(shown) <= budget:
            return [shown]
        longest = longest * 3 // 4
    return []
