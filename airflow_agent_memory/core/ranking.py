"""Ranking: BM25 over the scopes together."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.index import NoteIndex
from airflow_agent_memory.core.note import Note
from airflow_agent_memory.core.postings import Ints, hash_terms
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.tokens import terms

Scores = NDArray[np.float64]


def search(indexes: Sequence[NoteIndex], query: str, limit: int, now: datetime) -> list[Note]:
    """The notes that match, best first."""
    scores = relevance(indexes, query, now)
    return notes_at(indexes, top(scores, limit))


def closest(index: NoteIndex, text: str, now: datetime) -> Note | None:
    """An old note that a new text nearly repeats or contradicts."""
    new = set(terms(text))
    for note in search([index], text, 5, now):
        old = set(terms(note.text))
        if note.text != text and 4 * len(new & old) >= len(new) + len(old):
            return note
    return None


def rank_texts(texts: Sequence[str], query: str, limit: int) -> list[int]:
    """The places in ``texts`` of those that match, best first."""
    index = NoteIndex(Note("", place, GLOBAL, text, "", place, 0) for place, text in enumerate(texts))
    return [note.position for note in search([index], query, limit, datetime.now(UTC))]


def relevance(indexes: Sequence[NoteIndex], query: str, now: datetime) -> Scores:
    """A score for each note, scope after scope in document order. Zero means no match."""
    size = sum(map(len, indexes))
    if not size:
        return np.zeros(0)
    hashes = hash_terms(dict.fromkeys(terms(query)))
    frequencies = np.sum([index.frequencies(hashes) for index in indexes], axis=0)
    weights = np.log1p((size - frequencies + 0.5) / (frequencies + 0.5))
    average = max(sum(index.total_length for index in indexes) / size, 1)
    parts = []
    for index in indexes:
        lengths = index.column("length")
        scores = np.zeros(len(lengths))
        for sizes, slots, counts in index.find(hashes):
            gains = np.repeat(weights, sizes) * counts / (counts + 0.54 + 0.36 * lengths[slots] / average)
            scores += np.bincount(slots, gains, len(scores))
        parts.append((scores * index.visible(now))[index.document_order()])
    return np.concatenate(parts)


def top(values: NDArray[Any], limit: int) -> Ints:
    """The places of the highest positive values, highest first. Of equals, the later comes first."""
    places = np.flatnonzero(values > 0)[::-1]
    if 0 < limit < len(places):
        kept = values[places]
        least = np.partition(kept, -limit)[-limit]
        places = np.append(places[kept > least], places[kept == least][:limit])
    return places[np.argsort(-values[places], kind="stable")[: max(limit, 0)]]


def notes_at(indexes: Sequence[NoteIndex], places: Ints) -> list[Note]:
    """The notes at these places of what :func:`relevance` answers."""
    orders = [index.document_order() for index in indexes]
    notes = []
    for place in places.tolist():
        for index, order in zip(indexes, orders, strict=True):
            if place < len(order):
                notes.append(index.note(order[place]))
                break
            place -= len(order)
    return notes
