"""Turn a saved document into entries, so that unchanged notes keep their id, origin and place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from airflow_agent_memory.core.notes import markdown
from airflow_agent_memory.core.notes.alignment import Piece, align, is_rewording, unmoved
from airflow_agent_memory.core.notes.entry import POSITION_STEP, Entry
from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.core.text import fingerprint

_ROOMY_GAP = POSITION_STEP // 16


def parse(document: str, most_blocks: int) -> list[Entry] | None:
    """The document's blocks as entries that are all new, or None if there are too many."""
    blocks = markdown.split(document)
    if len(blocks) > most_blocks:
        return None
    return [
        Entry(
            new_note_id(),
            block.is_note,
            block.raw,
            block.text,
            block.heading,
            fingerprint(block.text),
            (number + 1) * POSITION_STEP,
        )
        for number, block in enumerate(blocks)
    ]


def document_of(entries: Sequence[Entry]) -> str:
    return markdown.join(entry.raw for entry in entries)


def inherit(current: Sequence[Entry], parsed: Sequence[Entry]) -> Sequence[Entry]:
    """Give each parsed entry the id, pin, expiry and position of the current entry that it matches."""
    if not current:
        return parsed
    matches = _match(current, parsed)
    positions = _place({at: current[origin].position for at, origin in matches.items()}, len(parsed))
    entries = []
    for at, (entry, position) in enumerate(zip(parsed, positions, strict=True)):
        old = current[matches[at]] if at in matches else entry
        entries.append(
            Entry(
                old.note_id,
                entry.is_note,
                entry.raw,
                entry.text,
                entry.heading,
                entry.fingerprint,
                position,
                old.pinned,
                old.expires_at,
                old.origin_revision if old.text == entry.text else 0,
            )
        )
    return entries


def extended(current: Sequence[Entry], incoming: Sequence[Entry], after_position: int) -> list[Entry]:
    """``current``, then the incoming notes that it lacks, each under its headings."""
    known = {key for entry in current if entry.is_note for key in (entry.note_id, entry.fingerprint)}
    additions: list[Entry] = [] if current else list(incoming)
    headings: list[Entry] = []
    for entry in incoming if current else ():
        if not entry.is_note:
            headings.append(entry)
        elif known.isdisjoint((entry.note_id, entry.fingerprint)):
            above = (one for one in headings if one.heading and entry.heading.startswith(one.heading))
            additions += [*(replace(one, note_id=new_note_id()) for one in above), entry]
            headings = []
    placed = (
        replace(entry, position=after_position + POSITION_STEP * number, origin_revision=0)
        for number, entry in enumerate(additions, 1)
    )
    return with_true_headings([*current, *placed])


def with_true_headings(entries: Sequence[Entry]) -> list[Entry]:
    """Correct the headings of entries that were put back into a document that has changed since."""
    headings = (block.heading for block in markdown.split(document_of(entries)) if block.is_note)
    return [
        replace(entry, heading=next(headings, entry.heading)) if entry.is_note else entry for entry in entries
    ]


def _match(current: Sequence[Entry], parsed: Sequence[Entry]) -> dict[int, int]:
    """Map the index of each parsed entry to that of the current entry it is a version of."""
    old, new = (
        [Piece("note" if e.is_note else "layout", e.text, e.heading, fingerprint=e.fingerprint) for e in side]
        for side in (current, parsed)
    )
    # An unrelated note written in the place of another must not get its pin, expiry or history.
    return {
        at: origin
        for at, origin in align(old, new).origins.items()
        if old[origin].fingerprint == new[at].fingerprint or is_rewording(old[origin], new[at])
    }


def _place(old_positions: dict[int, int], count: int) -> list[int]:
    """Increasing positions for ``count`` entries, which keep as many of the old ones as possible."""
    positions: list[int] = []
    least_gap = 1
    for number in unmoved(old_positions):
        high = old_positions[number]
        slots = number - len(positions) + 1
        low = positions[-1] if positions else high - slots * POSITION_STEP
        gap = (high - low) // slots
        if gap < least_gap:
            least_gap = _ROOMY_GAP  # No room: move entries until the gaps allow later inserts too.
            continue
        positions += [*(low + gap * slot for slot in range(1, slots)), high]
        least_gap = 1
    last = positions[-1] if positions else 0
    rest = count - len(positions)
    return positions + [last + POSITION_STEP * slot for slot in range(1, rest + 1)]
