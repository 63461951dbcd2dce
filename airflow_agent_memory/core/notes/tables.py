"""Markdown tables, which are shown in part when they are too long for a prompt."""

from __future__ import annotations

import re
from collections.abc import Sequence

_DELIMITER_ROW = re.compile(r"\n(?=[^\n|]*+\|)(?=[^\n-]*+-)[-|: \t]++\n")


def split_table(text: str) -> tuple[str, list[str]] | None:
    """The text up to the end of a table's header, and the rows after it. None if it holds no table."""
    delimiter = _DELIMITER_ROW.search(text)
    return (text[: delimiter.end() - 1], text[delimiter.end() :].split("\n")) if delimiter else None


def with_rows(text: str, numbers: Sequence[int]) -> str:
    """The header and those rows, counted from 0."""
    header, rows = split_table(text) or (text, [])
    return "\n".join([header, *(rows[number] for number in numbers if number < len(rows))])


def is_excerpt(excerpt: str, text: str) -> bool:
    """Whether it is that table's header with some of its rows."""
    part, whole = split_table(excerpt), split_table(text)
    return bool(part and whole and part[0] == whole[0] and set(part[1]) <= set(whole[1]))
