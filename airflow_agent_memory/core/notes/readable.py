"""What agents read of a stored document: no HTML comments, and a heading with no body as a note."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from airflow_agent_memory.core.notes.note import HEADING, NoteRow, NoteVersion
from airflow_agent_memory.core.scope import Scope

_FENCE_OR_MARKUP = re.compile(r"^[ \t>]*+(?P<fence>`{3,}+(?!.*`)|~{3,}+)|(?P<span>`++)|<!--", re.MULTILINE)
# One word, such as "Mitigation" or "Notes", is an empty section and not a fact.
_ONE_WORD = re.compile(r"[^\W\d_\u0e00-\u0e7f\u3040-\u9fff]*+\W*+|\w{1,3}")


def readable(scope: Scope, blocks: Sequence[NoteRow]) -> list[NoteRow]:
    """The notes among a document's blocks, in order. Layout blocks have the marker ``HEADING``."""
    unusual = [
        place
        for place, row in enumerate(blocks)
        if row[-1] == HEADING or "<!--" in row[2] or "<!--" in row[3]
    ]
    backwards: list[NoteRow] = []
    following, end = None, len(blocks)
    for place in reversed(unusual):
        if place + 1 < end:
            backwards += blocks[end - 1 : place : -1]
            following = blocks[place + 1][3]
        block, end = NoteVersion.from_row(scope, blocks[place]), place
        note = heading_as_note(block, following) if block.marker == HEADING else as_read(block)
        if note and note.text:
            backwards.append(note.row)
        if block.marker != HEADING or _is_heading(block):
            following = block.heading
    return [*blocks[:end], *reversed(backwards)]


def heading_as_note(block: NoteVersion, following: str | None) -> NoteVersion | None:
    """
    The note that a layout block is, if it is a heading that has no body and states something.

    :param following: The heading path of the next note or heading, or None at the end of the document.
    """
    has_body = following is not None and f"{following} > ".startswith(f"{block.heading} > ")
    if has_body or not _is_heading(block):
        return None
    note = as_read(block)
    return None if _ONE_WORD.fullmatch(note.text) else note


def as_read(block: NoteVersion) -> NoteVersion:
    """A stored note or heading as an agent reads it. A heading is a note under the headings above it."""
    heading = block.heading
    if block.marker == HEADING:
        heading = heading.removesuffix(block.text).removesuffix(" > ")
    elif "<!--" not in block.text and "<!--" not in heading:
        return block
    return replace(block, text=without_comments(block.text), heading=without_comments(heading))


def without_comments(text: str) -> str:
    """Remove HTML comments, except in code. One that is never closed hides the rest of its line."""
    if "<!--" not in text:
        return text
    kept = []
    start = at = 0
    # A failed search for a closing mark is not repeated, which keeps this linear.
    unclosed: set[str] = set()

    def end_of(closer: str, after: int) -> int | None:
        found = -1 if closer in unclosed else text.find(closer, after)
        if found < 0:
            unclosed.add(closer)
        return None if found < 0 else found + len(closer)

    while match := _FENCE_OR_MARKUP.search(text, at):
        if code := match["fence"] or match["span"]:
            at = end_of(code, match.end()) or match.end()
        elif end := end_of("-->", match.start() + 2):
            kept.append(text[start : match.start()].rstrip(" \t"))
            start = at = end
            if text[end : end + 1].isalnum() and text[match.start() - 1 : match.start()] == " ":
                kept.append(" ")
        else:
            kept.append(text[start : match.start()].rstrip(" \t"))
            line_end = end_of("\n", match.end())
            start = at = line_end - 1 if line_end else len(text)
    return "".join([*kept, text[start:]]).strip()


def _is_heading(block: NoteVersion) -> bool:
    """A heading's path ends with its own title. That of a rule, a comment or front matter does not."""
    return bool(block.text) and block.heading.endswith(block.text)
