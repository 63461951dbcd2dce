"""Turn a saved document into entries, so that unchanged notes keep their id, origin and place."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from airflow_agent_memory.core.notes import markdown, sections
from airflow_agent_memory.core.notes.alignment import Piece, align, is_rewording, pair_equal, unmoved
from airflow_agent_memory.core.notes.entry import POSITION_STEP, Entry
from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.core.text import fingerprint

_ROOMY_GAP = POSITION_STEP // 16

#: The headings in force at one place, outermost first, with their levels.
_Headings = list[tuple[int, Entry]]


def parse(
    document: str, most_blocks: int, check: Callable[[Sequence[markdown.Block]], None] | None = None
) -> list[Entry] | None:
    """
    The document's blocks as entries that are all new, or None if there are too many.

    :param check: May refuse the blocks, before the costly work on each.
    """
    blocks = markdown.split(document)
    if len(blocks) > most_blocks:
        return None
    if check:
        check(blocks)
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


def counterparts(current: Sequence[Entry], incoming: Sequence[Entry]) -> dict[int, int]:
    """Map the index of each incoming note that ``current`` has, by id or as a repeat, to its index there."""
    by_id = {entry.note_id: at for at, entry in enumerate(current) if entry.is_note}
    found = {at: by_id[entry.note_id] for at, entry in enumerate(incoming) if entry.note_id in by_id}
    taken = set(found.values())
    shared = {entry.fingerprint for entry in current} & {entry.fingerprint for entry in incoming}
    old, new = (
        [
            (at, sections.identity(entry))
            for at, entry in enumerate(side)
            if entry.is_note and entry.fingerprint in shared and at not in paired
        ]
        for side, paired in ((current, taken), (incoming, set(found)))
    )
    return found | pair_equal(old, new)


def extended(current: Sequence[Entry], incoming: Sequence[Entry], after_position: int) -> list[Entry]:
    """``current``, then the incoming notes that it lacks, each under the headings that it came with."""
    additions = _under_own_headings(current, _missing(current, incoming)) if current else incoming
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


def _missing(current: Sequence[Entry], incoming: Sequence[Entry]) -> Iterator[tuple[_Headings, list[Entry]]]:
    """Each missing note with the comments and rules before it, and each new heading that has no body."""
    known = counterparts(current, incoming)
    paths = {sections.section_key(entry.heading) for entry in current}
    headings: _Headings = []
    layout: list[Entry] = []
    for at, entry in enumerate(incoming):
        if level := sections.level_of(entry):
            headings, layout = _opened(headings, level, entry), []
            if sections.section_key(entry.heading) not in paths:
                yield headings, []
        elif entry.is_note:
            if at not in known:
                yield headings, [*layout, entry]
            layout = []
        elif headings:
            layout.append(replace(entry, note_id=new_note_id()))


def _under_own_headings(
    current: Sequence[Entry], missing: Iterator[tuple[_Headings, list[Entry]]]
) -> Iterator[Entry]:
    """The blocks to append, with the headings that keep them out of the section that is open there."""
    in_force: _Headings = []
    for entry in current:
        if level := sections.level_of(entry):
            in_force = _opened(in_force, level, entry)
    for headings, blocks in missing:
        if in_force and not headings:
            headings = [(1, heading) for heading in sections.headings_for(sections.NEUTRAL_HEADING)]
        shared = 0
        while (
            shared < min(len(headings), len(in_force))
            and headings[shared][1].text == in_force[shared][1].text
        ):
            shared += 1
        if shared == len(headings) < len(in_force):
            shared -= 1  # Only repeating a heading ends its subsection.
        for depth, (level, heading) in enumerate(headings[shared:], shared):
            # Deeper than its parent, and no deeper than the heading whose section it ends.
            lowest = in_force[depth - 1][0] + 1 if depth else 1
            fitting = min(
                max(level, lowest), in_force[depth][0] if depth < len(in_force) else sections.MAX_LEVEL
            )
            written = (
                heading
                if fitting == level
                else sections.heading_entry(heading.text, fitting, heading.heading)
            )
            in_force = _opened(in_force, fitting, written)
            yield replace(written, note_id=new_note_id())
        yield from blocks


def _opened(headings: _Headings, level: int, heading: Entry) -> _Headings:
    return [*(above for above in headings if above[0] < level), (level, heading)]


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
