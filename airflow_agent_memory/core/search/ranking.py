"""Ranking: BM25 over the scopes together, plus embedding similarity, then conversation context."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.core.search.dialogue import Scores
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.postings import Ints, hash_terms
from airflow_agent_memory.core.search.query import Query, parse_query
from airflow_agent_memory.core.search.tokens import ENGLISH, terms
from airflow_agent_memory.core.search.vectors import Meaning

_K1 = 1.2
_B = 0.6
# An error code's weight, as a fraction of the rest of the query, so that a long trace cannot outweigh it.
_CODE_SHARE = 0.2
# The strongest terms are looked up until one of these is reached. The rest would hardly change the order.
_MOST_TERMS = 128
_MOST_MATCHES = 200_000
_MOST_NAMES = 12

_MEANING_WEIGHT = 1.0
# A fair match of words scores this many times the weight of a term that only one note holds.
_FAIR_MATCH = 1.5
# Similarity counts from this share of the threshold, which is about what unrelated texts have.
_FLOOR = 0.5
# So many of the best matches by words always have their embeddings compared.
_BEST_BY_WORDS = 300

_CLOSEST_MATCHES = 5000
_CLOSEST_CANDIDATES = 8
_LEAST_OVERLAP = 0.6


class _Lookup(NamedTuple):
    hashes: Ints
    weights: Scores
    average_length: float
    rarest_weight: float
    #: All of the query's terms, and how many notes hold each.
    every_hash: Ints
    counts: Ints

    @property
    def names(self) -> Ints:
        """The commonest terms, among which a speaker's name would be."""
        return self.every_hash[top(self.counts, _MOST_NAMES)]


def search(
    indexes: Sequence[NoteIndex], query: str, limit: int, now: datetime, meaning: Meaning | None = None
) -> list[NoteVersion]:
    """The notes that match, best first."""
    return notes_at(indexes, top(relevance(indexes, query, now, meaning), limit))


def rank_texts(texts: Sequence[str], query: str, limit: int, language: str = ENGLISH) -> list[int]:
    """The indexes in ``texts`` of those that match, best first."""
    return [note.position for note in search([index_texts(texts, language)], query, limit, datetime.now(UTC))]


def index_texts(texts: Sequence[str], language: str) -> NoteIndex:
    """An index in which each text's place is its version and its position."""
    return NoteIndex(
        (NoteVersion("", place, GLOBAL, text, "", place, 0) for place, text in enumerate(texts)), language
    )


def closest(index: NoteIndex, text: str, now: datetime) -> NoteVersion | None:
    """An old note that a new text nearly repeats or contradicts. An identical note is ignored."""
    query = Query(dict.fromkeys(terms(text, index.language), 1.0), frozenset())
    scores = _bm25(index, _look_up([index], query, _CLOSEST_MATCHES)) * index.visible(now)
    best, most = None, _LEAST_OVERLAP
    for note in map(index.note, top(scores, _CLOSEST_CANDIDATES)[::-1]):
        if note.text != text and (overlap := _overlap(text, note.text)) >= most:
            best, most = note, overlap
    return best


def _overlap(new: str, old: str) -> float:
    """The share of terms in common, or of words as written, which shows "the owner is X" best."""
    if not set(terms(new)) & set(terms(old)):
        return 0
    ways = [
        [set(split(text.casefold())) for text in (new, old)] for split in (terms, re.compile(r"\w+").findall)
    ]
    return max(2 * len(ours & theirs) / max(len(ours) + len(theirs), 1) for ours, theirs in ways)


def relevance(indexes: Sequence[NoteIndex], query: str, now: datetime, meaning: Meaning | None) -> Scores:
    """A score for each note, scope after scope in document order. Zero means no match."""
    language = indexes[0].language if indexes else ENGLISH
    lookup = _look_up(indexes, parse_query(query, language), _MOST_MATCHES)
    parts = []
    visible = [index.visible(now) for index in indexes]
    by_words = [_bm25(index, lookup) * mask for index, mask in zip(indexes, visible, strict=True)]
    # Embedding similarity is scaled to the best BM25 score, unless that score is low.
    best = (float(scores.max(initial=0)) for scores in by_words)
    scale = max([_FAIR_MATCH * lookup.rarest_weight, *best]) if meaning else 0
    for index, mask, scores in zip(indexes, visible, by_words, strict=True):
        if meaning:
            slots, similarities = index.vectors.nearest(meaning.vector, mask, top(scores, _BEST_BY_WORDS))
            is_found = (scores[slots] > 0) | (similarities >= meaning.threshold)
            floor = _FLOOR * meaning.threshold
            closeness = (similarities - floor).clip(min=0) / (1 - floor)
            scores[slots] += _MEANING_WEIGHT * scale * closeness * is_found
        parts.append(index.arranged(scores))
        if dialogue := index.dialogue():
            dialogue.rescore(parts[-1], lookup.names)
    return joined(parts) if parts else np.zeros(0, np.float32)


def joined(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """The scopes' arrays as one. A single one is not copied."""
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _look_up(indexes: Sequence[NoteIndex], query: Query, most_matches: int) -> _Lookup:
    size = max(sum(map(len, indexes)), 1)
    hashes = hash_terms(query.weights)
    counts = sum((index.frequencies(hashes) for index in indexes), np.zeros(len(hashes), np.int64))
    weights = np.fromiter(query.weights.values(), np.float64) * (counts > 0)
    if query.codes:
        is_code = np.fromiter(map(query.codes.__contains__, query.weights), np.bool_) & (counts > 0)
        weights[is_code] = np.maximum(weights[is_code], 1) + _CODE_SHARE * weights[~is_code].sum()
    weights *= np.log1p((size - counts + 0.5) / (counts + 0.5))
    kept = top(weights, _MOST_TERMS)
    kept = kept[: max(1, int(counts[kept].cumsum().searchsorted(most_matches, "right")))]
    average_length = max(sum(index.total_length for index in indexes) / size, 1)
    rarest_weight = math.log1p(size / 1.5)
    return _Lookup(
        hashes[kept], weights[kept].astype(np.float32), average_length, rarest_weight, hashes, counts
    )


def _bm25(index: NoteIndex, lookup: _Lookup) -> Scores:
    """A score for each slot."""
    damping = _K1 * (1 - _B) + _K1 * _B / lookup.average_length * index.column("length")
    scores = np.zeros(len(damping), np.float32)
    for sizes, slots, counts in index.find(lookup.hashes):
        np.add.at(scores, slots, np.repeat(lookup.weights, sizes) * counts / (counts + damping[slots]))
    return scores


def top(values: NDArray[Any], limit: int) -> Ints:
    """The indexes of the highest positive values, highest first. In a tie, the later comes first."""
    places = (values > 0).nonzero()[0][::-1]
    if 0 < limit < len(places):
        kept = values[places]
        least = np.partition(kept, -limit)[-limit]
        places = np.concatenate((places[kept > least], places[kept == least][:limit]))
    return places[(-values[places]).argsort(kind="stable")[: max(limit, 0)]]


def notes_at(indexes: Sequence[NoteIndex], places: Ints) -> list[NoteVersion]:
    """The notes at these indexes of the array that :func:`relevance` returns."""
    orders = [index.document_order().data for index in indexes]
    notes = []
    for place in places.tolist():
        for index, order in zip(indexes, orders, strict=True):
            if place < len(order):
                notes.append(index.note(order[place]))
                break
            place -= len(order)
    return notes
