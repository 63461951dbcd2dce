"""Select the notes for a prompt, within a token budget."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.prompt import Selection, count_tokens, render_heading, render_scope
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.postings import Ints
from airflow_agent_memory.core.search.ranking import notes_at, relevance, top
from airflow_agent_memory.core.search.vectors import Meaning

# How many notes past those that could fit are tried, in case some are too long for what is left.
_SPARE_CANDIDATES = 50


def select(
    indexes: Sequence[NoteIndex],
    query: str | None,
    budget: int,
    now: datetime,
    meaning: Meaning | None = None,
) -> Selection:
    """
    All notes if they fit; otherwise the pinned, then the most relevant, then the newest.

    The budget covers the notes as rendered, with their ids, headings and scope titles.
    """
    indexes = [index for index in indexes if len(index)]
    if not indexes:
        return Selection((), 0)
    visible = np.concatenate([index.visible(now)[index.document_order()] for index in indexes])
    basket = _Basket(indexes, budget)
    eligible = visible & (basket.costs <= budget)
    most = budget // int(basket.costs.min()) + _SPARE_CANDIDATES
    scores = relevance(indexes, query, now, meaning) if query else np.zeros(len(visible))
    pinned = eligible & _in_order(indexes, "pinned")
    if pinned.any():
        basket.fill(top((scores + 1) * pinned, most))
    basket.fill(top(scores * eligible, most))
    if not basket.is_full:
        basket.fill(top((_in_order(indexes, "revision") + 1) * eligible, most))
    notes = notes_at(indexes, np.array(sorted(basket.places), np.int64))
    return Selection(tuple(notes), int(np.count_nonzero(visible)) - len(notes))


class _Basket:
    """The notes chosen so far. A scope title or heading counts toward the cost of its first note."""

    def __init__(self, indexes: Sequence[NoteIndex], budget: int) -> None:
        self.places: set[int] = set()
        self.costs = _in_order(indexes, "tokens")
        self._indexes = indexes
        self._left = budget
        self._least_cost = int(self.costs.min())
        self._orders = [index.document_order() for index in indexes]
        self._scope_ends = np.cumsum([len(index) for index in indexes])
        headings = _in_order(indexes, "heading")
        changes = np.append(False, headings[1:] != headings[:-1])
        changes[self._scope_ends[:-1]] = True
        self._section_starts = np.append(0, np.flatnonzero(changes))
        self._paid_scopes: set[int] = set()
        self._paid_sections: set[int] = set()

    @property
    def is_full(self) -> bool:
        return self._left < self._least_cost

    def fill(self, places: Ints) -> None:
        scopes = self._scope_ends.searchsorted(places, "right")
        sections = self._section_starts[self._section_starts.searchsorted(places, "right") - 1]
        columns = (places, self.costs[places], scopes, sections)
        for place, cost, scope, section in zip(*(column.tolist() for column in columns), strict=True):
            if cost > self._left or place in self.places:
                continue
            if section not in self._paid_sections:
                cost += self._title_cost(scope, section)
                if cost > self._left:
                    continue
            self._left -= cost
            self.places.add(place)
            self._paid_scopes.add(scope)
            self._paid_sections.add(section)

    def _title_cost(self, scope: int, section: int) -> int:
        order = self._orders[scope]
        start = section - int(self._scope_ends[scope]) + len(order)
        note = self._indexes[scope].note(order[start])
        cost = _heading_cost(note.heading) if note.heading or start else 0
        return cost if scope in self._paid_scopes else cost + count_tokens(render_scope(note.scope))


@lru_cache(maxsize=1024)
def _heading_cost(heading: str) -> int:
    return count_tokens(render_heading(heading))


def _in_order(indexes: Sequence[NoteIndex], column: str) -> NDArray[Any]:
    return np.concatenate([index.in_order(column) for index in indexes])
