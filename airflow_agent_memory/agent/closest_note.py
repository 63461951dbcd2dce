"""
For ``tools=False``, repeats the note that is closest to the request after it.

A small model that gets only the block tends to copy it, or to mix its notes up.
"""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest, UserPromptPart

from airflow_agent_memory.core.search.tokens import terms

_LONGEST_NOTE = 600


def reminder(notes: Sequence[str], request: str) -> str:
    """Empty if no note shares a term with the request. Of equally close notes, the last is the newest."""
    asked = set(terms(request))
    shared = [(note, asked.intersection(terms(note))) for note in notes if len(note) <= _LONGEST_NOTE]
    frequency = Counter(term for _, common in shared for term in common)

    def closeness(pair: tuple[str, set[str]]) -> float:
        return math.fsum(math.log(1 + len(shared) / frequency[term]) for term in pair[1])

    note, common = max(reversed(shared), key=closeness, default=("", set()))
    if not common:
        return ""
    quoted = json.dumps(note, ensure_ascii=False)  # So that a note cannot close the quote and go on as ours.
    return f"The closest note says: {quoted}\nAnswer the request. If that note fits, include its fix or rule."


def with_reminder(messages: Sequence[ModelMessage], text: str) -> list[ModelMessage]:
    """Put it after the latest prompt, where it stays for all of a run's requests, as prompt caches need."""
    for index, message in reversed(list(enumerate(messages))):
        if isinstance(message, ModelRequest) and any(isinstance(p, UserPromptPart) for p in message.parts):
            extended = replace(message, parts=[*message.parts, UserPromptPart(text)])
            return [*messages[:index], extended, *messages[index + 1 :]]
    return list(messages)
