"""A document without its text: one line of hashes for each block.

A three-way merge needs the version that both sides started from. Keeping its outline in place of its text
means that a purged note is in no table, and is still known not to be new when Git offers it again.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Collection, Iterable

from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.text import fingerprint, with_lf

_LOST = re.compile(r"lost-([0-9a-f]{32})-([0-9a-f]{12})")


def of(document: str) -> str:
    """Each line: the block's fingerprint, a hash of its source, whether it is a note, its line breaks."""
    lines = []
    for block in markdown.split(document):
        body = block.raw.rstrip()
        lost = _LOST.fullmatch(block.text)
        saying, source = lost.groups() if lost else (fingerprint(block.text), _hash(body))
        breaks = block.raw.count("\n", len(body))
        lines.append(f"{saying} {source} {block.is_note:d} {breaks}\n")
    return "".join(lines)


def notes_in(outline: str) -> set[str]:
    """The fingerprints of its notes."""
    return {saying for saying, _, is_note, _ in map(str.split, outline.splitlines()) if is_note == "1"}


def fill(outline: str, documents: Iterable[str], look_up: Callable[[Collection[str]], Iterable[str]]) -> str:
    """The document again, from the blocks of others. A note that is in none becomes a stand-in.

    :param look_up: finds the source of further blocks by their fingerprints.
    """
    rows = [line.split() for line in outline.splitlines()]
    bodies = [block.raw.rstrip() for document in documents for block in markdown.split(document)]
    by_source = {_hash(body): body for body in bodies}
    lacking = {saying for saying, source, _, _ in rows if source not in by_source}
    by_saying = {}
    for raw in look_up(lacking) if lacking else ():
        for block in markdown.split(with_lf(raw)):
            by_source[_hash(block.raw.rstrip())] = by_saying[fingerprint(block.text)] = block.raw.rstrip()

    def body_of(saying: str, source: str, is_note: str) -> str:
        stand_in = f"- lost-{saying}-{source}" if is_note == "1" else ""
        return by_source.get(source, by_saying.get(saying, stand_in))

    return markdown.join(body_of(*row[:3]) + "\n" * int(row[3]) for row in rows)


def is_stand_in(text: str) -> bool:
    return bool(_LOST.fullmatch(text))


def _hash(body: str) -> str:
    return hashlib.blake2b(body.encode(), digest_size=6).hexdigest()
