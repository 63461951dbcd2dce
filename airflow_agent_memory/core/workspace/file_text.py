"""Text operations on workspace files: decoding, editing, and reading a skill's description."""

from __future__ import annotations

import io
import re
import textwrap
from collections import Counter, defaultdict, deque
from contextlib import suppress
from itertools import takewhile

import yaml

from airflow_agent_memory.core.errors import Conflict, InvalidInput
from airflow_agent_memory.core.text import decode, decode_exactly, with_lf

SQLITE_HEADER = b"SQLite format 3\0"

_CONTROL_BYTES = bytes(range(1, 9)) + bytes(range(14, 32))
_SAMPLE_BYTES = 64 * 1024
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?\n)---[ \t]*(?:\n|$)", re.DOTALL)
_LINKING_WORDS = ("and", "as", "for", "of", "or", "the", "to", "with")
_UNFINISHED = "|".join(f"(?<={end})" for end in (",", *(f"[ ]{word}" for word in _LINKING_WORDS)))
# The field, up to the next field or comment. People wrap a description without indenting it, so a line
# that starts with "word:" is no field if the line before it stops in mid-sentence.
_DESCRIPTION_FIELD = re.compile(
    rf"""^["']?description["']? *:(.*+(?:(?:(?:{_UNFINISHED})\n|\n(?![\w.-]++:(?:\s|$)|\# )).*+)*+)""",
    re.MULTILINE,
)
_BLOCK_INDICATOR = re.compile(r"[>|][0-9+-]{0,2}[ \t]*(?:#.*)?\n")
# Four times what the Agent Skills format allows, and a third of the room for all skills in a prompt.
_MAX_DESCRIPTION = 4096
_CUT = " [The description goes on in SKILL.md.]"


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
    return rewritten(data, path, text)


def rewritten(data: bytes, path: str, text: str) -> bytes:
    """Encode a text file's new LF text, so that its encoding, BOM and each line's ending stay as they are."""
    exact, encoding = decode_exactly(data, path)
    body = exact.lstrip("\ufeff")
    bom, end_mark = exact[: len(exact) - len(body)], "\x1a" * body.endswith("\x1a")
    result = bom + _with_endings_of(body.removesuffix("\x1a"), text) + end_mark
    if encoding != "cp1252":
        return result.encode(encoding)
    with suppress(UnicodeEncodeError):
        if text_of(encoded := result.encode(encoding)) == text:
            return encoded
    raise InvalidInput(
        f"{path} is in Windows-1252, in which the new text cannot be stored or read back. Nothing was "
        "changed. Write the whole file again, in UTF-8."
    )


def skill_description(text: str) -> str | None:
    """The ``description`` in the front matter of a SKILL.md, on one line."""
    front = _FRONT_MATTER.match(text)
    if not front or not (field := _DESCRIPTION_FIELD.search(textwrap.dedent(front[1]))):
        return None
    # Only a quoted value is read as YAML, which would end a plain one at " #" and fail on its ": ".
    description = field[1].strip()[: 4 * _MAX_DESCRIPTION]
    if indicator := _BLOCK_INDICATOR.match(f"{description}\n"):
        description = description[indicator.end() :]
    elif description.startswith(("'", '"')):
        with suppress(yaml.YAMLError, RecursionError, ValueError, OverflowError):
            # BaseLoader builds nothing but strings, lists and dicts.
            if isinstance(unquoted := yaml.load(description, yaml.BaseLoader), str):
                description = unquoted
    line = "".join(filter(str.isprintable, " ".join(description.split())))
    return line[:_MAX_DESCRIPTION] + _CUT * (len(line) > _MAX_DESCRIPTION) or None


def _with_endings_of(old: str, text: str) -> str:
    """LF text with the line endings of ``old``. A line that is new gets the commonest."""
    if "\r" not in old:
        return text
    source = io.StringIO(old, newline="").readlines()
    was = [line.rstrip("\r\n") for line in source]
    endings = [line[len(bare) :] for line, bare in zip(source, was, strict=True)]
    usual = Counter(filter(None, endings)).most_common(1)[0][0]
    *lines, last = text.split("\n")
    if not endings[-1]:
        del was[-1], endings[-1]

    head = _common_length(was, lines)
    tail = _common_length(was[head:][::-1], lines[head:][::-1])
    old_middle, new_middle = range(head, len(was) - tail), lines[head : len(lines) - tail]
    if len(old_middle) == len(new_middle):
        middle = [endings[at] for at in old_middle]
    else:
        kept: defaultdict[str, deque[str]] = defaultdict(deque)
        for at in old_middle:
            kept[was[at]].append(endings[at])
        middle = [kept[line].popleft() if kept.get(line) else usual for line in new_middle]
        if old_middle and new_middle and new_middle[-1] not in kept:
            middle[-1] = endings[old_middle[-1]]
    chosen = [*endings[:head], *middle, *endings[len(was) - tail :]]
    result = "".join(map(str.__add__, lines, chosen)) + last
    # A lone CR before an empty line's LF would read as one line break.
    return result if with_lf(result) == text else text.replace("\n", usual)


def _common_length(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))
