"""Text operations on workspace files: decoding, editing, and reading a skill's description."""

from __future__ import annotations

import re

import yaml

from airflow_agent_memory.core.errors import Conflict, InvalidInput
from airflow_agent_memory.core.text import decode, encoded_like, with_lf

SQLITE_HEADER = b"SQLite format 3\0"

_CONTROL_BYTES = bytes(range(1, 9)) + bytes(range(14, 32))
_SAMPLE_BYTES = 64 * 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|$)", re.DOTALL)
_DESCRIPTION_LINE = re.compile(r"^description:(.+)", re.MULTILINE)
_MAX_FRONT_MATTER = 16_000
_MAX_DESCRIPTION = 1024  # As in the Agent Skills format.


def text_of(data: bytes) -> str | None:
    """The text, with LF line endings, or None if the file is binary or its encoding cannot be told."""
    if data.startswith(SQLITE_HEADER):
        return None
    try:
        return decode(data, "A workspace file")
    except InvalidInput:
        return None


def legible_part(data: bytes) -> str:
    """A lossy decoding, for the secret check, of a mostly textual file that ``text_of`` cannot decode."""
    if data.startswith(SQLITE_HEADER):
        return ""
    narrow = data.replace(b"\0", b"")
    sample = narrow[:_SAMPLE_BYTES]
    # A tenth of compressed or random bytes are controls. In UTF-16, the commonest may be half of each letter.
    controls = sorted(map(sample.count, _CONTROL_BYTES))[:-1]
    is_mostly_text = sum(controls) < 0.05 * len(sample)
    return narrow.decode(errors="replace") if is_mostly_text else ""


def edited(data: bytes, path: str, old_text: str, new_text: str) -> bytes:
    """The file with its one ``old_text`` replaced, or if that is empty, with ``new_text`` appended."""
    text, old, new = text_of(data), with_lf(old_text), with_lf(new_text)
    if text is None:
        raise InvalidInput(f"{path} is not a text file, so it cannot be edited. Write it whole.")
    if not old:
        text += new if text.endswith("\n") or new.startswith("\n") or not text or not new else f"\n{new}"
    elif (start := text.find(old)) < 0:
        raise Conflict(f"{path} does not hold that text now. Read it again, and copy the text exactly.")
    elif text.find(old, start + 1) >= 0:
        raise Conflict(f"{path} holds that text more than once. Include more of what is around it.")
    else:
        text = text.replace(old, new)
    return encoded_like(data, text)


def skill_description(text: str) -> str | None:
    """The ``description`` in the front matter of a SKILL.md, on one line."""
    if not (front := _FRONT_MATTER.match(text[:_MAX_FRONT_MATTER])):
        return None
    try:
        # BaseLoader builds nothing but strings, lists and dicts.
        fields = yaml.load(front[1], yaml.BaseLoader)
        description = fields.get("description") if isinstance(fields, dict) else None
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        # People write "description: Use when: ...", which is not YAML.
        description = line[1] if (line := _DESCRIPTION_LINE.search(front[1])) else None
    if not isinstance(description, str):
        return None
    return "".join(filter(str.isprintable, " ".join(description.split())))[:_MAX_DESCRIPTION] or None
