"""What a note is in its Markdown document: a list item, a numbered step, a paragraph or a block."""

from __future__ import annotations

import re

from airflow_agent_memory.core.notes.markdown_syntax import CODE_INDENT, indent_of, marker_of
from airflow_agent_memory.core.notes.note import BULLET, HEADING
from airflow_agent_memory.core.notes.tables import split_table

#: Plain integers, because the index keeps them in an array. ``BLOCK`` is code or a table.
#: ``LIST_HEAD`` is an item that ends with a colon, and so introduces the items after it.
ITEM, STEP, PARAGRAPH, QUOTE, BLOCK, TITLE, LIST_HEAD = range(7)
#: A bit that is added to the kind of a note that holds a table.
HAS_TABLE = 8

_NUMBER = re.compile(r"[0-9]+")
_SHOWN_NUMBER = re.compile(r"\A[0-9]{1,10}\. ")


def kind_of(marker: str, text: str) -> int:
    kind = ITEM if marker == BULLET else _kind(marker, text)
    if kind == ITEM and announces(text):
        kind = LIST_HEAD
    return kind | HAS_TABLE if "|" in text and split_table(text) else kind


def number_of(marker: str) -> int | None:
    """The number of a step, given the start of its Markdown. None for any other block."""
    number = _NUMBER.search(marker_of(marker))
    return int(number[0]) if number else None


def without_step_number(text: str, raw: str) -> str:
    """The text of a line that showed the block ``raw``, without the number that a step is shown with."""
    return text if number_of(raw) is None else _SHOWN_NUMBER.sub("", text)


def announces(text: str) -> bool:
    """Whether the text ends with a colon, and so says nothing without what follows it."""
    return text.rstrip("*_ ").endswith((":", "\uff1a"))


def _kind(marker: str, text: str) -> int:
    if marker == HEADING:
        return TITLE
    if marker and marker_of(marker):
        return ITEM if number_of(marker) is None else STEP
    if text.startswith(("```", "~~~", "|")) or indent_of(marker) >= CODE_INDENT:
        return BLOCK
    return QUOTE if text.startswith(">") else PARAGRAPH
