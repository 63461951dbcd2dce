"""Apply imported changes to a document in place, so that everyone else's notes keep their headings."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from airflow_agent_memory.core.notes import layout, markdown, sections
from airflow_agent_memory.core.notes.entry import POSITION_STEP, Entry


class Difference(NamedTuple):
    """A note that stays different from its source. ``conflict`` means that both sides changed it."""

    kind: Literal["kept", "conflict"]
    note_id: str
    cause: str


@dataclass
class Edits:
    """Changes to a document, by the ids of its blocks."""

    replaced: dict[str, Entry] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    #: The blocks to insert after each block.
    inserted: dict[str, list[Entry]] = field(default_factory=dict)
    #: The blocks that the source has. Any other note belongs to the heading that it has now.
    imported: set[str] = field(default_factory=set)
    #: Whole sections for the end of the document.
    appended: list[Entry] = field(default_factory=list)


def digest(text: str) -> str:
    """Recognises a text without holding it. Digests are stored and exported, so this must not change."""
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).hexdigest()


def applied(current: Sequence[Entry], edits: Edits, last_position: int) -> list[Entry]:
    """The edited document. Someone else's note moves to the end, with its headings, if it would lose them."""
    blocks = list(_woven(current, edits))
    after = {
        entry.note_id: [one.note_id for one in headings]
        for entry, headings in _with_headings([entry for entry, _ in blocks])
        if entry.is_note and entry.note_id not in edits.imported and entry.note_id not in edits.removed
    }
    displaced = {
        entry.note_id: entry
        for entry, headings in _with_headings(current)
        if entry.note_id in after and after[entry.note_id] != [one.note_id for one in headings]
    }
    blocks = [block for block in blocks if block[0].note_id not in displaced]
    edited = with_appended(list(_placed(blocks, last_position)), current, displaced, last_position)
    result = []
    for entry, headings in _with_headings(edited):
        if entry.note_id in displaced:
            result.append(replace(entry, origin_revision=displaced[entry.note_id].origin_revision))
        elif headings and not entry.is_note and entry.note_id in edits.imported:
            # A heading above it may have another name here.
            result.append(replace(entry, heading=markdown.split(layout.document_of(headings))[-1].heading))
        else:
            result.append(entry)
    return result


def with_appended(
    document: Sequence[Entry], source: Sequence[Entry], ids: Collection[str], last_position: int
) -> list[Entry]:
    """The document, then those blocks of ``source`` under the headings that they have there."""
    wanted = {
        one.note_id
        for entry, headings in (_with_headings(source) if ids else ())
        if entry.note_id in ids
        for one in (*headings, entry)
    }
    end = max(last_position, document[-1].position) if document else last_position
    return layout.extended(document, [entry for entry in source if entry.note_id in wanted], end)


def _woven(current: Sequence[Entry], edits: Edits) -> Iterator[tuple[Entry, int | None]]:
    """The blocks in their new order, each with its position if it stays in place."""
    waiting: list[Entry] = []
    for entry in current:
        if waiting and (entry.note_id in edits.imported or sections.level_of(entry)):
            yield from ((one, None) for one in waiting)
            waiting = []
        if entry.note_id not in edits.removed:
            yield edits.replaced.get(entry.note_id, entry), entry.position
        for one in edits.inserted.get(entry.note_id, ()):
            # A new heading waits for the end of the section, or it would take over the notes there.
            if waiting or sections.level_of(one):
                waiting.append(one)
            else:
                yield one, None
    yield from ((one, None) for one in (*waiting, *edits.appended))


def _with_headings(document: Sequence[Entry]) -> Iterator[tuple[Entry, list[Entry]]]:
    in_force: dict[int, Entry] = {}
    for entry in document:
        if level := sections.level_of(entry):
            in_force = {above: one for above, one in in_force.items() if above < level} | {level: entry}
        yield entry, list(in_force.values())


def _placed(blocks: Sequence[tuple[Entry, int | None]], last_position: int) -> Iterator[Entry]:
    """Give positions to the blocks that have none. Others move only where there is no room between them."""
    low: int | None = None
    unplaced: list[Entry] = []
    for entry, position in blocks:
        unplaced.append(entry)
        if position is None:
            continue
        gap = POSITION_STEP if low is None else (position - low) // len(unplaced)
        if gap >= 1:
            for before, one in enumerate(unplaced, 1 - len(unplaced)):
                yield replace(one, position=position + before * gap)
            low, unplaced = position, []
    for number, one in enumerate(unplaced, 1):
        yield replace(one, position=last_position + number * POSITION_STEP)
