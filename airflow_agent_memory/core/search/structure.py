"""
How the notes of a document belong together: items and code to their lead-in, and steps to a procedure.

A *unit* is a lead-in with all that depends on it, or a procedure that has no lead-in. Notes are named by
their place in document order. Only the notes that are asked about are examined.
"""

from __future__ import annotations

import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Iterator, Sequence
from datetime import datetime
from functools import cached_property
from itertools import pairwise

import numpy as np

from airflow_agent_memory.core.notes.kinds import (
    BLOCK,
    HAS_TABLE,
    ITEM,
    LIST_HEAD,
    PARAGRAPH,
    QUOTE,
    STEP,
    TITLE,
    announces,
    number_of,
)
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.search.index import Mask, NoteIndex
from airflow_agent_memory.core.search.postings import Ints

#: Given note ids, returns those that were first saved on their own, and not as part of a document.
AddedAlone = Callable[[Sequence[str]], Collection[str]]

# These bound the work for one note, whatever the document's shape.
_MOST_LEAD_INS = 8
_MOST_STEPS = 500
_MOST_CHECKED_ITEMS = 200
_MOST_CACHED = 10_000
# As in "or" or "and after that", between two commands.
_MOST_CONNECTING_WORDS = 3


class Structure:
    """The structure of an index as it is now. Get it with :func:`structure_of`, under the index's lock."""

    def __init__(self, index: NoteIndex, added_alone: AddedAlone) -> None:
        self.order = index.document_order()
        # One value is read much faster from a memoryview than from an array.
        self._slots, self._tokens = self.order.data, index.column("tokens").data
        self._index: NoteIndex = weakref.proxy(index)
        self._added_alone = added_alone
        self.language = index.language
        #: True if it holds only bullets, each of which stands by itself.
        self.is_plain = not index.column("kind").any()
        self._parents: dict[int, int | None] = {}
        self._units: dict[int, int] = {}
        self._procedures: dict[int, dict[int, int]] = {}
        self._lists: dict[int, tuple[set[int], int]] = {}

    def note(self, place: int) -> NoteVersion:
        return self._index.note(self._slots[place])

    def tokens(self, place: int) -> int:
        return self._tokens[self._slots[place]]

    def kind(self, place: int) -> int:
        return self._kind_values[place]

    def place_of(self, note: NoteVersion) -> int:
        place = bisect_left(self._slots, note.position, key=self._index.column("position").data.__getitem__)
        while self.note(place).version != note.version:
            place += 1
        return place

    def may_have_expired(self, now: datetime) -> bool:
        return self._index.may_have_expired(now)

    @cached_property
    def tables(self) -> Mask:
        return self._index.in_order("kind") >= HAS_TABLE

    @cached_property
    def section_starts(self) -> Ints:
        headings = self._index.in_order("heading")
        return np.flatnonzero(np.append(True, headings[1:] != headings[:-1]))

    @cached_property
    def in_plain_section(self) -> Mask:
        """Which notes are under a heading that has only bullets."""
        if self.is_plain:
            return np.ones(len(self.order), np.bool_)
        plain = np.maximum.reduceat(self._index.in_order("kind"), self.section_starts) == ITEM
        return np.repeat(plain, np.diff(self.section_starts, append=len(self.order)))

    def section(self, place: int) -> range:
        after = bisect_right(self._section_bounds, place)
        return range(self._section_bounds[after - 1], self._section_bounds[after])

    def lead_ins(self, place: int) -> list[int]:
        """The notes without which this one could be misread, nearest first."""
        found: list[int] = []
        while len(found) < _MOST_LEAD_INS and (parent := self.parent(place)) is not None:
            found.append(place := parent)
        return found

    def unit_of(self, place: int) -> int:
        """The first place of the note's unit."""
        if (unit := self._units.get(place)) is None:
            top = [place, *self.lead_ins(place)][-1]
            unit = self._units[place] = next(iter(self.procedure(top))) if self.kind(top) == STEP else top
        return unit

    def members(self, unit: int) -> Iterator[int]:
        """The notes of a unit, in order. It can be a whole document, so stop early."""
        yield unit
        for place in range(unit + 1, self.section(unit).stop):
            if self.unit_of(place) != unit:
                return
            yield place

    def parent(self, place: int) -> int | None:
        if place not in self._parents:
            if len(self._parents) > _MOST_CACHED:
                self._parents, self._units, self._procedures, self._lists = {}, {}, {}, {}
            parent = self._find_parent(place)
            self._parents[place] = parent
        return self._parents[place]

    def procedure(self, step: int) -> dict[int, int]:
        """The number of each step of this step's procedure, by place."""
        if step not in self._procedures:
            steps, section = self._steps, self.section(step)
            low, first, high = (bisect_left(steps, one) for one in (section.start, step, section.stop))
            last, low, high = first, max(low, first - _MOST_STEPS), min(high, first + _MOST_STEPS)
            while first > low and self._continues(steps[first - 1], steps[first]):
                first -= 1
            while last + 1 < high and self._continues(steps[last], steps[last + 1]):
                last += 1
            places = list(steps[first : last + 1])
            numbers = {places[0]: self._written_number(places[0])}
            for before, place in pairwise(places):
                # Markdown counts "1. 1. 1." as 1, 2, 3.
                is_repeated = self._written_number(place) == self._written_number(before)
                numbers[place] = numbers[before] + 1 if is_repeated else self._written_number(place)
            self._procedures.update(dict.fromkeys(places, numbers))
        return self._procedures[step]

    @cached_property
    def _kinds(self) -> Ints:
        kinds: Ints = self._index.in_order("kind") % HAS_TABLE
        kinds[kinds == LIST_HEAD] = ITEM
        return kinds

    @cached_property
    def _list_heads(self) -> Sequence[int]:
        is_head = self._index.in_order("kind")[:-1] % HAS_TABLE == LIST_HEAD
        return np.flatnonzero(is_head & (self._kinds[1:] == ITEM)).data

    @cached_property
    def _kind_values(self) -> Sequence[int]:
        return self._kinds.data

    @cached_property
    def _section_bounds(self) -> Sequence[int]:
        return np.append(self.section_starts, len(self.order)).data

    @cached_property
    def _steps(self) -> Sequence[int]:
        return np.flatnonzero(self._kinds == STEP).data

    @cached_property
    def _prose(self) -> Sequence[int]:
        return np.flatnonzero((self._kinds == PARAGRAPH) | (self._kinds == QUOTE)).data

    @cached_property
    def _not_blocks(self) -> Sequence[int]:
        return np.flatnonzero(self._kinds != BLOCK).data

    def _find_parent(self, place: int) -> int | None:
        kind, start = self.kind(place), self.section(place).start
        if kind == STEP:
            place = next(iter(self.procedure(place)))
        if place == start or kind == TITLE:
            return None
        if kind == ITEM:
            lead_in = max(_last_before(self._prose, place), _last_before(self._steps, place))
            if _last_before(self._list_heads, place + 1) != place:
                lead_in = max(lead_in, _last_before(self._list_heads, place))
            return lead_in if lead_in >= start and self._is_listed(lead_in, place) else None
        if announces(self.note(place - 1).text):
            return place - 1
        if kind == PARAGRAPH and self._connects_blocks(place):
            return place - 1
        if kind == PARAGRAPH:
            # A paragraph between two steps belongs to the first of them.
            step = _last_before(self._steps, place)
            return step if step >= start and next(reversed(self.procedure(step))) > place else None
        parent = _last_before(self._prose if kind == STEP else self._not_blocks, place)
        if kind == STEP and _last_before(self._steps, place) > parent:
            return None
        return parent if parent >= start else None

    def _connects_blocks(self, place: int) -> bool:
        is_between = (
            place + 1 in self.section(place) and self.kind(place - 1) == self.kind(place + 1) == BLOCK
        )
        if not is_between:
            return False
        note = self.note(place)
        words = len(note.text.split())
        # "To undo:" starts something new, and "Or:" does not.
        return words <= (1 if announces(note.text) else _MOST_CONNECTING_WORDS)

    def _is_listed(self, lead_in: int, item: int) -> bool:
        """Whether a bullet was written as an item. A remembered note only happens to be at a list's end."""
        if self.note(item).origin_revision == self.note(lead_in).origin_revision:
            return True
        if lead_in not in self._lists:
            end = min(
                self.section(lead_in).stop,
                *(_first_after(places, lead_in, len(self.order)) for places in (self._prose, self._steps)),
            )
            revisions = self._index.column("revision")[self.order[lead_in:end]]
            later = (np.flatnonzero(revisions != revisions[0])[:_MOST_CHECKED_ITEMS] + lead_in).tolist()
            alone = self._added_alone([self.note(place).id for place in later])
            self._lists[lead_in] = {place for place in later if self.note(place).id in alone}, later[-1]
        outsiders, last_checked = self._lists[lead_in]
        return min(item, last_checked) not in outsiders

    def _continues(self, before: int, step: int) -> bool:
        previous, number = self._written_number(before), self._written_number(step)
        return number == previous + 1 or (
            _last_before(self._prose, step) < before and (number > 1 or previous <= 1)
        )

    def _written_number(self, step: int) -> int:
        return number_of(self.note(step).marker) or 0


_structures: weakref.WeakKeyDictionary[NoteIndex, Structure] = weakref.WeakKeyDictionary()


def structure_of(index: NoteIndex, added_alone: AddedAlone) -> Structure:
    """The index's structure, which is kept until the index changes."""
    structure = _structures.get(index)
    if structure is None or structure.order is not index.document_order():
        structure = _structures[index] = Structure(index, added_alone)
    return structure


def _last_before(places: Sequence[int], place: int) -> int:
    at = bisect_left(places, place)
    return places[at - 1] if at else -1


def _first_after(places: Sequence[int], place: int, default: int) -> int:
    at = bisect_right(places, place)
    return places[at] if at < len(places) else default
