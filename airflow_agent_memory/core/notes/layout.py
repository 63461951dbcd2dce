"""Turn a saved document into entries, so that unchanged notes keep their id, origin and place."""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from airflow_agent_memory.core.notes import markdown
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
    """Give each parsed entry the identity of the current one that it continues."""
    if not current:
        return parsed
    matches = _match(current, parsed)
    positions = _place([None if index is None else current[index].position for index in matches])
    entries = []
    for entry, index, position in zip(parsed, matches, positions, strict=True):
        old = entry if index is None else current[index]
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


def _match(current: Sequence[Entry], parsed: Sequence[Entry]) -> list[int | None]:
    """For each parsed entry, the index of the current one that it continues."""
    matches: list[int | None] = [None] * len(parsed)
    free = set(range(len(current)))
    keys: list[Callable[[Entry], Hashable]] = [
        lambda entry: (entry.is_note, entry.text, entry.heading),
        lambda entry: (entry.is_note, entry.fingerprint),
    ]
    for key in keys:
        waiting: defaultdict[Hashable, deque[int]] = defaultdict(deque)
        for index in sorted(free):
            waiting[key(current[index])].append(index)
        for number, entry in enumerate(parsed):
            if matches[number] is None and (candidates := waiting.get(key(entry))):
                matches[number] = index = candidates.popleft()
                free.remove(index)

    # A note that was reworded where it stands is still that note, so it keeps its pin and expiry.
    following = 0
    for number, entry in enumerate(parsed):
        if matches[number] is None and following in free and _is_rewording(current[following], entry):
            matches[number] = following
            free.remove(following)
        if (match := matches[number]) is not None:
            following = match + 1
    return matches


def _is_rewording(old: Entry, new: Entry) -> bool:
    old_words, new_words = set(old.text.casefold().split()), set(new.text.casefold().split())
    return old.is_note and new.is_note and 2 * len(old_words & new_words) > len(old_words | new_words)


def _place(old_positions: Sequence[int | None]) -> list[int]:
    """Rising positions that keep as many of the old ones as possible."""
    positions: list[int] = []
    least_gap = 1
    for number, high in _longest_rising(old_positions):
        slots = number - len(positions) + 1
        low = positions[-1] if positions else high - slots * POSITION_STEP
        gap = (high - low) // slots
        if gap < least_gap:
            least_gap = _ROOMY_GAP  # This entry moves too, and enough others to make room that lasts.
            continue
        positions += [*(low + gap * slot for slot in range(1, slots)), high]
        least_gap = 1
    last = positions[-1] if positions else 0
    rest = len(old_positions) - len(positions)
    return positions + [last + POSITION_STEP * slot for slot in range(1, rest + 1)]


def _longest_rising(values: Sequence[int | None]) -> list[tuple[int, int]]:
    """The (index, value) pairs of a longest strictly rising subsequence, by patience sorting."""
    tops: list[int] = []
    ends: list[tuple[int, int]] = []
    before: dict[int, tuple[int, int] | None] = {}
    for index, value in enumerate(values):
        if value is not None:
            pile = bisect_left(tops, value)
            before[index] = ends[pile - 1] if pile else None
            tops[pile : pile + 1] = [value]
            ends[pile : pile + 1] = [(index, value)]
    chain = []
    link = ends[-1] if ends else None
    while link is not None:
        chain.append(link)
        link = before[link[0]]
    return chain[::-1]
