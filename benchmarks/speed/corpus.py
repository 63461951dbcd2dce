"""Any number of notes, and queries for them, from the operations set."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import cycle, islice

from airflow_agent_memory.core.notes import markdown
from benchmarks.recall import sets

_NOTES_UNDER_A_HEADING = 50


def notes(seed: int = 0) -> Iterator[str]:
    """Each has a table and a run of its own, so the vocabulary grows with the memory."""
    texts = [block.text for block in markdown.split(sets.operations().document) if block.is_note]
    texts = [text for text in texts if "\n" not in text]
    pick = random.Random(seed)
    while True:
        yield f"{pick.choice(texts)} Seen on stg_{pick.randrange(5000)} in run {pick.getrandbits(40)}."


def document(size: int, seed: int = 0) -> str:
    return "".join(
        f"- {text}\n" if place % _NOTES_UNDER_A_HEADING else f"\n## From note {place}\n\n- {text}\n"
        for place, text in enumerate(islice(notes(seed), size))
    )


def queries(long: bool = False) -> Iterator[str]:
    """Questions and lines of a log, or whole task logs of 8 KB."""
    questions = [one for one in sets.operations().questions if (one.kind == "whole log") == long]
    return cycle(one.text for one in questions if one.evidence)
