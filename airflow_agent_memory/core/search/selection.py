"""Select the notes for a prompt, within a token budget."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.prompt import (
    DATE_TOKENS,
    PLAIN,
    Placement,
    Reason,
    Selection,
    count_tokens,
    render_heading,
    render_scope,
)
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.postings import Ints
from airflow_agent_memory.core.search.ranking import joined, relevance, top
from airflow_agent_memory.core.search.structure import AddedAlone, structure_of
from airflow_agent_memory.core.search.units import Choice
from airflow_agent_memory.core.search.vectors import Meaning

# How many notes past those that could fit are tried, in case some are too long for what is left.
_SPARE_CANDIDATES = 50
# One matching item brings its whole list only if that takes at most this part of the budget.
_LIST_SHARE = 0.25


def select(
    indexes: Sequence[NoteIndex],
    query: str | None,
    budget: int,
    now: datetime,
    meaning: Meaning | None = None,
    *,
    filler: bool = True,
    added_alone: AddedAlone = lambda _: (),
) -> Selection:
    """
    The pinned notes, then the most relevant, then with ``filler`` the newest, each with its unit.

    The budget covers the notes as rendered, with their ids, dates, remarks, headings and scope titles.
    """
    indexes = [index for index in indexes if len(index)]
    if not indexes:
        return Selection((), 0)
    visible = joined([index.arranged(index.visible(now)) for index in indexes])
    basket = _Basket(indexes, query or "", budget, now, added_alone)
    eligible = visible & ((basket.costs <= budget) | basket.tables)
    most = budget // basket.least_cost + _SPARE_CANDIDATES
    scores = relevance(indexes, query, now, meaning) if query else np.zeros(len(visible))
    pinned = eligible & _in_order(indexes, "pinned")
    if pinned.any():
        places = top((scores + 1) * pinned, most)
        # One pinned note's list must not push another pinned note out.
        basket.fill(places, "pinned", least=True)
        basket.fill(places, "pinned")
    basket.fill(top(scores * eligible, most), "matched")
    if filler and not basket.is_full:
        basket.fill(top((_in_order(indexes, "revision") + 1) * eligible, most), "filler")
    return basket.selection(int(np.count_nonzero(visible)))


class _Basket:
    """The notes chosen so far. A scope title or heading counts toward the cost of its first note."""

    def __init__(
        self, indexes: Sequence[NoteIndex], query: str, budget: int, now: datetime, added_alone: AddedAlone
    ) -> None:
        self._structures = [structure_of(index, added_alone) for index in indexes]
        self.costs = _in_order(indexes, "tokens") + DATE_TOKENS
        self.least_cost = int(self.costs.min())
        self.tables = joined([structure.tables for structure in self._structures])
        self._left = budget
        all_may_fit = len(self.costs) * self.least_cost <= budget and self.costs.sum() <= budget
        share = budget if all_may_fit else int(budget * _LIST_SHARE)
        self._choices = [Choice(structure, query, now, budget, share) for structure in self._structures]
        self._scope_starts = np.array([0, *accumulate(map(len, indexes[:-1]))])
        self._section_starts = joined(
            [
                one.section_starts + start
                for one, start in zip(self._structures, self._scope_starts, strict=True)
            ]
        )
        self._is_plain = joined([structure.in_plain_section for structure in self._structures])
        #: By scope, the chosen notes that have no unit to look at.
        self._plain: list[dict[int, Reason]] = [{} for _ in indexes]
        self._paid_scopes: set[int] = set()
        self._paid_sections: set[tuple[int, int]] = set()

    @property
    def is_full(self) -> bool:
        return self._left < self.least_cost

    def fill(self, places: Ints, reason: Reason, *, least: bool = False) -> None:
        scopes = self._scope_starts.searchsorted(places, "right") - 1
        sections = self._section_starts[self._section_starts.searchsorted(places, "right") - 1]
        starts = self._scope_starts[scopes]
        # A table can be cut, so its full cost does not rule it out.
        costs = self.costs[places] * ~self.tables[places]
        columns = (places - starts, costs, scopes, sections - starts, self._is_plain[places])
        for place, cost, scope, section, is_plain in zip(*(one.tolist() for one in columns), strict=True):
            if cost > self._left or place in self._plain[scope]:
                continue
            titles = 0 if (scope, section) in self._paid_sections else self._title_cost(scope, section)
            if cost + titles > self._left:
                continue
            if is_plain:
                self._plain[scope][place] = reason
            elif not (cost := self._choices[scope].add(place, reason, self._left - titles, least=least)):
                continue
            self._left -= cost + titles
            self._paid_scopes.add(scope)
            self._paid_sections.add((scope, section))

    def selection(self, visible: int) -> Selection:
        notes: list[NoteVersion] = []
        reasons: dict[int, Reason] = {}
        placements: dict[int, Placement] = {}
        for structure, choice, plain in zip(self._structures, self._choices, self._plain, strict=True):
            shown = dict(choice.shown())
            for place, reason in sorted((plain | choice.reasons).items()):
                notes.append(note := structure.note(place))
                reasons[note.version] = reason
                if place in shown and shown[place] != PLAIN:
                    placements[note.version] = shown[place]
        return Selection(tuple(notes), visible - len(notes), reasons, placements)

    def _title_cost(self, scope: int, section: int) -> int:
        note = self._structures[scope].note(section)
        cost = count_tokens(render_heading(note.heading)) if note.heading or section else 0
        return cost if scope in self._paid_scopes else cost + count_tokens(render_scope(note.scope))


def _in_order(indexes: Sequence[NoteIndex], column: str) -> NDArray[Any]:
    return joined([index.in_order(column) for index in indexes])
