"""An inverted index from terms to notes, stored as a few sorted arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

# Segments stop merging at this many entries, which bounds the pause and the memory that a merge takes.
_FULL_SEGMENT = 1_000_000
_MERGE_RATIO = 8


def hash_terms(terms: Iterable[str]) -> Ints:
    """Terms are kept as 64-bit hashes, which saves holding a vocabulary. They never leave the process."""
    return np.fromiter(map(hash, terms), np.int64)


class _Segment(NamedTuple):
    terms: Ints
    slots: NDArray[np.int32]
    counts: NDArray[np.uint8]

    def spans(self, terms: Ints) -> tuple[Ints, Ints]:
        return self.terms.searchsorted(terms, "left"), self.terms.searchsorted(terms, "right")


class Postings:
    """An inverted index that only grows. Adding costs about the size of what is added."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for segment in self._segments for array in segment)

    def add(self, slots: Sequence[int], documents: Sequence[Sequence[str]]) -> None:
        terms = hash_terms(chain.from_iterable(documents))
        if not len(terms):
            return
        owners = np.repeat(np.array(slots, np.int32), [len(document) for document in documents])
        order = terms.argsort(kind="stable")
        terms, owners = terms[order], owners[order]
        starts = np.flatnonzero(np.append(True, (terms[1:] != terms[:-1]) | (owners[1:] != owners[:-1])))
        counts = np.diff(starts, append=len(terms)).clip(max=255).astype(np.uint8)
        segment = _Segment(terms[starts], owners[starts], counts)
        while self._segments and len(self._segments[-1].terms) < min(
            _FULL_SEGMENT, _MERGE_RATIO * len(segment.terms)
        ):
            segment = _merge(self._segments.pop(), segment)
        self._segments.append(segment)

    def frequencies(self, terms: Ints) -> Ints:
        """How many documents hold each term."""
        total = np.zeros(len(terms), np.int64)
        for segment in self._segments:
            starts, ends = segment.spans(terms)
            total += ends - starts
        return total

    def find(self, terms: Ints) -> Iterator[tuple[Ints, Ints, NDArray[np.uint8]]]:
        """
        Batches of matches: how many for each term, then their slots and counts, term by term.

        A document is in one batch only, so sums over its terms do not depend on how the index grew.
        """
        for segment in self._segments:
            starts, ends = segment.spans(terms)
            spans = [
                slice(*span) for span in zip(starts.tolist(), ends.tolist(), strict=True) if span[0] < span[1]
            ]
            if spans:
                slots = np.concatenate([segment.slots[span] for span in spans], dtype=np.int64)
                yield ends - starts, slots, np.concatenate([segment.counts[span] for span in spans])


def _merge(older: _Segment, newer: _Segment) -> _Segment:
    places = older.terms.searchsorted(newer.terms, "right")
    return _Segment(
        np.insert(older.terms, places, newer.terms),
        np.insert(older.slots, places, newer.slots),
        np.insert(older.counts, places, newer.counts),
    )
