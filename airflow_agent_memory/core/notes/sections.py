"""A note's heading as part of its identity, and the headings that are written for added notes."""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.notes.entry import Entry
from airflow_agent_memory.core.notes.kinds import announces
from airflow_agent_memory.core.notes.markdown_syntax import bare, marker_of, scan, source_lines
from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.core.text import case_sensitive_parts, fingerprint

#: In a document with headings, a note that has none goes under this one, not under whichever is last.
NEUTRAL_HEADING = "Notes"
SEPARATOR = " > "
MAX_LEVEL = 6

_MAX_PATH = 500


def section_key(heading: str) -> str:
    """Equal for headings that differ only in case or spacing. No heading counts as the neutral one."""
    return " ".join((heading or NEUTRAL_HEADING).casefold().split())


def identity(note: Entry) -> Hashable:
    """Equal for notes that repeat one another: the same text under the same heading."""
    return section_key(note.heading), note.fingerprint, case_sensitive_parts(note.text)


def is_plain_list(entries: Sequence[Entry]) -> bool:
    """Whether these are bullets only, so that no step number or lead-in tells two equal ones apart."""
    markers = (marker_of(entry.raw) if entry.is_note else "" for entry in entries)
    are_bullets = all(marker and not any(map(str.isdigit, marker)) for marker in markers)
    return are_bullets and not any(announces(entry.text) for entry in entries)


def level_of(entry: Entry) -> int:
    """A heading's level, from 1. Any other block has 0."""
    if entry.is_note or not entry.raw.strip():
        return 0
    lines = bare(source_lines(entry.raw))
    kind = next(scan(lines))[0]
    if kind == "underlined heading":
        return 1 if lines[1].endswith("=") else 2
    line = lines[0].lstrip()
    return len(line) - len(line.lstrip("#")) if kind == "heading" else 0


def heading_entry(title: str, level: int, path: str) -> Entry:
    raw = f"{'#' * level} {title}\n\n"
    return Entry(new_note_id(), False, raw, title, path, fingerprint(title), 0)


def headings_for(path: str) -> list[Entry]:
    """The headings that open ``A > B``. The first has level 1, so that it ends any section before it."""
    titles = path.split(SEPARATOR)
    return [
        heading_entry(title, level, SEPARATOR.join(titles[:level])) for level, title in enumerate(titles, 1)
    ]


def clean_heading(heading: str) -> str:
    """Validate the heading that a writer chose, and return it as a path without Markdown's ``#``."""
    if len(heading) <= _MAX_PATH and len(heading.strip().splitlines()) == 1:
        titles = heading.strip().split(SEPARATOR)
        blocks = [
            markdown.split(title if title.lstrip("#").startswith(" ") else f"# {title}")[0]
            for title in titles
        ]
        if len(blocks) <= MAX_LEVEL and all(block.heading for block in blocks):
            return SEPARATOR.join(block.heading for block in blocks)
    raise InvalidInput(
        f"The heading must be one line of 1 to {_MAX_PATH} characters, such as 'Acme' or 'Customers > Acme', "
        f"with at most {MAX_LEVEL} levels."
    )
