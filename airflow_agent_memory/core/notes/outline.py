"""A document without its text: one line of hashes for each block.

A three-way merge needs the base version. Storing its outline instead of its text keeps purged notes out of
the database, while sync still recognises such a note as deleted when it finds it in Git.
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
        note_hash, source = lost.groups() if lost else (fingerprint(block.text), _hash(body))
        breaks = block.raw.count("\n", len(body))
        lines.append(f"{note_hash} {source} {block.is_note:d} {breaks}\n")
    return "".join(lines)


def notes_in(outline: str) -> set[str]:
    """The fingerprints of its notes."""
    return {note_hash for note_hash, _, is_note, _ in map(str.split, outline.splitlines()) if is_note == "1"}


def fill(outline: str, documents: Iterable[str], look_up: Callable[[Collection[str]], Iterable[str]]) -> str:
    """Rebuild a document from its outline and other documents' blocks. A missing note gets a placeholder.

    :param look_up: finds the source of further blocks by their fingerprints.
    """
    rows = [line.split() for line in outline.splitlines()]
    bodies = [block.raw.rstrip() for document in documents for block in markdown.split(document)]
    by_source = {_hash(body): body for body in bodies}
    lacking = {note_hash for note_hash, source, _, _ in rows if source not in by_source}
    by_fingerprint = {}
    for raw in look_up(lacking) if lacking else ():
        for block in markdown.split(with_lf(raw)):
            by_source[_hash(block.raw.rstrip())] = by_fingerprint[fingerprint(block.text)] = (
                block.raw.rstrip()
            )

    def body_of(note_hash: str, source: str, is_note: str) -> str:
        placeholder = f"- lost-{note_hash}-{source}" if is_note == "1" else ""
        return by_source.get(source, by_fingerprint.get(note_hash, placeholder))

    return markdown.join(body_of(*row[:3]) + "\n" * int(row[3]) for row in rows)


def is_placeholder(text: str) -> bool:
    return bool(_LOST.fullmatch(text))


def _hash(body: str) -> str:
    return hashlib.blake2b(body.encode(), digest_size=6).hexdigest()
