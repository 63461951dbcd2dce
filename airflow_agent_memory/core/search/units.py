"""Choose what is shown with a note, so that it stands by itself, and say what is left out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from airflow_agent_memory.core.notes.kinds import ITEM, STEP, announces
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.notes.tables import split_table
from airflow_agent_memory.core.prompt import (
    DATE_TOKENS,
    END_OF_LIST,
    PART_MISSING,
    ROWS_MISSING,
    STEPS_MISSING,
    Placement,
    Reason,
    count_tokens,
    render_text,
    shown_text,
)
from airflow_agent_memory.core.search.ranking import rank_texts
from airflow_agent_memory.core.search.structure import Structure

_MISSING_TOKENS = 14
_END_TOKENS = 4
_NUMBER_TOKENS = 3
_LABEL_TOKENS = 5
# Ranking a table's rows takes time in proportion to the table.
_MOST_CUT_TABLES = 3
_CONTEXT_BUDGET = 1200


@dataclass
class _Unit:
    #: Its notes that may be shown, from the top, up to about the budget.
    members: list[int]
    #: Their cost, which is over the budget if ``members`` stops short.
    cost: int
    steps: dict[int, int]
    #: The tokens that are paid for the remark after it.
    remark_cost: int = 0
    is_whole: bool = False


class Choice:
    """
    The notes chosen from one scope.

    :param budget: Most tokens of a procedure, or of a list whose lead-in was asked for.
    :param share: Most tokens of a unit that comes whole for the sake of one of its items.
    """

    def __init__(self, structure: Structure, query: str, now: datetime, budget: int, share: int) -> None:
        self.reasons: dict[int, Reason] = {}
        self._structure, self._query, self._now = structure, query, now
        self._budget, self._share = budget, share
        self._any_expired = structure.may_have_expired(now)
        self._units: dict[int, _Unit] = {}
        self._rows: dict[int, tuple[int, ...]] = {}
        self._tables_left = _MOST_CUT_TABLES

    def add(self, place: int, reason: Reason, room: int, *, least: bool = False) -> int:
        """
        Choose a note with its whole unit, or else with its lead-ins. Returns the tokens used, 0 if none fit.

        :param least: Take only what the note cannot do without, even if more would fit.
        """
        first = self._structure.unit_of(place)
        if first not in self._units and self._is_out_of_reach(place, room):
            return 0
        unit = self._unit(first)
        if (unit.is_whole and place in self.reasons) or self._is_hidden(place):
            return 0
        wants_all = bool(unit.steps) or (place == first and reason != "filler")
        is_small = unit.cost <= (self._budget if wants_all else self._share)
        if is_small and not least and place in unit.members:
            remark = _END_TOKENS if self._needs_end(first, unit) else 0
            if cost := self._take(unit, unit.members, reason, room, remark):
                unit.is_whole = True
                return cost
            if reason == "filler":
                return 0
        needed = self._needed(place)
        is_partial = unit.cost > self._budget or not set(needed).issuperset(unit.members)
        remark = _MISSING_TOKENS if is_partial else _END_TOKENS * self._needs_end(first, unit)
        cost = self._take(unit, needed, reason, room, remark)
        cost = cost or self._take_cut(unit, needed, reason, room, remark)
        if cost and place == first and wants_all and not least:
            for member in unit.members:
                if member not in self.reasons:
                    more = self._take(
                        unit, self._needed(member), reason, min(room, self._share) - cost, remark
                    )
                    if not more:
                        break
                    cost += more
        return cost

    def shown(self) -> Iterator[tuple[int, Placement]]:
        """The chosen places in document order, each with how it is shown."""
        structure = self._structure
        for first, group in groupby(sorted(self.reasons), structure.unit_of):
            places = list(group)
            for place in places:
                step = structure.procedure(place)[place] if structure.kind(place) == STEP else None
                remarks = []
                if rows := self._rows.get(place):
                    total = structure.note(place).text.count("\n") - self._header(place).count("\n")
                    remarks.append(ROWS_MISSING.format(len(rows), total))
                if place == places[-1]:
                    remarks.append(self._remark(first))
                yield place, Placement(step, rows or (), "\n".join(filter(None, remarks)), place != places[0])

    def _is_out_of_reach(self, place: int, room: int) -> bool:
        """A quick test for the many candidates that are tried when little room is left."""
        parent = self._structure.parent(place)
        if parent is None or self._any_expired or self._structure.tables[place]:
            return False
        return self._cost(parent) + self._cost(place) > room

    def _unit(self, first: int) -> _Unit:
        if first not in self._units:
            unit = self._units[first] = _Unit([], 0, {})
            for count, place in enumerate(self._structure.members(first)):
                if unit.cost > self._budget or count > self._budget:
                    unit.cost += self._budget
                    break
                if not unit.steps and self._structure.kind(place) == STEP:
                    unit.steps = self._structure.procedure(place)
                if not self._is_hidden(place):
                    unit.members.append(place)
                    unit.cost += self._cost(place)
        return self._units[first]

    def _needed(self, place: int) -> list[int]:
        """The note, its lead-ins and, if it is a lead-in itself, the first thing that it introduces."""
        structure = self._structure
        needed = [*reversed(structure.lead_ins(place)), place]
        room = self._budget - sum(map(self._cost, needed)) - 4 * _MISSING_TOKENS
        for child in range(place + 1, structure.section(place).stop):
            if structure.parent(child) != child - 1 or self._is_hidden(child):
                break
            room -= self._cost(child)
            if room < 0 and not structure.tables[child]:
                break  # It can never be shown, which must not keep its lead-in out too.
            needed.append(child)
        return [one for one in needed if not self._is_hidden(one)]

    def _take(self, unit: _Unit, places: Iterable[int], reason: Reason, room: int, remark: int) -> int:
        new = [place for place in places if place not in self.reasons]
        if unit.steps and len(unit.steps.keys() - {*unit.members}):
            remark = _MISSING_TOKENS
        cost = sum(map(self._cost, new)) + max(remark - unit.remark_cost, 0)
        if not new or cost > room:
            return 0
        self.reasons.update(dict.fromkeys(new, reason))
        unit.remark_cost = max(remark, unit.remark_cost)
        return cost

    def _take_cut(self, unit: _Unit, places: list[int], reason: Reason, room: int, remark: int) -> int:
        """Take the places, with a table among them cut to its header and the rows that match best."""
        table = places[-1]
        if table in self.reasons or not self._structure.tables[table] or not self._tables_left:
            return 0
        if reason == "filler" and self._cost(table) <= self._share:
            return 0
        header, rows = split_table(self._structure.note(table).text) or ("", [])
        used = _LABEL_TOKENS + DATE_TOKENS + _NUMBER_TOKENS + _MISSING_TOKENS + _lines_cost(header)
        others = remark + sum(self._cost(place) for place in places[:-1] if place not in self.reasons)
        if used + others >= room:
            return 0
        self._tables_left -= 1
        kept: list[int] = []
        is_ranked = self._query and reason != "filler"
        matching = rank_texts(rows, self._query, room, self._structure.language) if is_ranked else []
        for number in matching or range(len(rows)):
            cost = _lines_cost(rows[number])
            if used + others + cost > (min(room, self._budget // 2) if kept else room):
                break
            kept.append(number)
            used += cost
        if not kept:
            return 0
        self._rows[table] = tuple(sorted(kept))
        self.reasons.update({place: reason for place in places if place not in self.reasons})
        unit.remark_cost = max(remark, unit.remark_cost)
        return used + others

    def _remark(self, first: int) -> str:
        unit = self._unit(first)
        if missing := len(unit.steps.keys() - self.reasons.keys()):
            return STEPS_MISSING.format(missing, len(unit.steps))
        if unit.cost > self._budget:
            members = (place for place in self._structure.members(first) if not self._is_hidden(place))
        else:
            members = (place for place in unit.members)
        if any(place not in self.reasons for place in members):
            return PART_MISSING
        return END_OF_LIST if self._needs_end(first, unit) else ""

    def _needs_end(self, first: int, unit: _Unit) -> bool:
        """Every note is shown as a bullet, so the next one under this heading could pass for an item."""
        structure, last = self._structure, unit.members[-1] if unit.members else first
        is_list = len(unit.members) > 1 and structure.kind(last) == ITEM
        is_open = structure.kind(last) != ITEM and announces(structure.note(last).text)
        return (is_list or is_open) and last + 1 in structure.section(first)

    def _is_hidden(self, place: int) -> bool:
        """The items under "Never do these:" expire with it, because alone they would say the opposite."""
        if not self._any_expired:
            return False
        lead_ins = map(self._structure.note, self._structure.lead_ins(place))
        return self._structure.note(place).is_expired(self._now) or any(
            note.is_expired(self._now) and announces(note.text) for note in lead_ins
        )

    def _header(self, place: int) -> str:
        return (split_table(self._structure.note(place).text) or ("", []))[0]

    def _cost(self, place: int) -> int:
        number = _NUMBER_TOKENS if self._structure.kind(place) == STEP else 0
        return self._structure.tokens(place) + DATE_TOKENS + number


class InContext(NamedTuple):
    """A search result. ``context`` is the Markdown of its unit, or None if the note stands by itself."""

    note: NoteVersion
    step: int | None = None
    context: str | None = None


def in_context(structure: Structure, note: NoteVersion, query: str, now: datetime) -> InContext | None:
    """A found note with its unit. None if its lead-in has expired."""
    if structure.is_plain or structure.in_plain_section[place := structure.place_of(note)]:
        return InContext(note)
    choice = Choice(structure, query, now, _CONTEXT_BUDGET, _CONTEXT_BUDGET // 3)
    # A search has no budget, so a note that is too long for the usual room is still returned.
    if not (choice.add(place, "matched", _CONTEXT_BUDGET) or choice.add(place, "matched", 2**31, least=True)):
        return None
    placements = dict(choice.shown())
    parts = []
    for at, placement in placements.items():
        text = shown_text(structure.note(at), placement)
        if len(placements) > 1 and structure.kind(at) in (ITEM, STEP):
            text = ("- " if placement.step is None else "") + text.replace("\n", "\n   ")
        parts += [text, placement.remark.removesuffix(END_OF_LIST)]
    context = "\n".join(filter(None, parts))
    return InContext(note, placements[place].step, None if context == note.text else context)


def _lines_cost(text: str) -> int:
    return count_tokens(f"\n  {render_text(text)}")
