"""An inverted index from terms to notes, stored as a few sorted arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

# Segments stop merging at this many entries, which bounds the pause and the memory that a merge takes.
_FULL_SEGMENT = 400_000
_MERGE_RATIO = 8
# The low bits of a term's hash are zero. Adding a batch puts the document's number there, and sorts once.
_DOCUMENT_BITS = 15
MOST_IN_A_BATCH = 1 << _DOCUMENT_BITS
# A text tends to name its subject first, so this many of its first terms count twice.
_OPENING_TERMS = 8


def hash_terms(terms: Iterable[str]) -> Ints:
    """Terms are kept as hashes, which saves holding a vocabulary. They never leave the process."""
    return np.fromiter(map(hash, terms), np.int64) & -MOST_IN_A_BATCH


def spread(starts: Ints, sizes: Ints) -> Ints:
    """Every index of some slices, which are given by their starts and sizes."""
    indexes: Ints = (starts + sizes - sizes.cumsum()).repeat(sizes)
    indexes += np.arange(len(indexes))
    return indexes


class _Segment(NamedTuple):
    #: Distinct and sorted. The entries of ``terms[n]`` are those from ``bounds[n]`` to ``bounds[n + 1]``.
    terms: Ints
    bounds: Ints
    slots: NDArray[np.int32]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, terms: Ints, slots: NDArray[np.int32], counts: NDArray[np.uint8]) -> _Segment:
        """From entries that are sorted by term."""
        starts = np.flatnonzero(np.append(True, terms[1:] != terms[:-1]))
        return cls(terms[starts], np.append(starts, len(terms)), slots, counts)

    def term_of_each_entry(self) -> Ints:
        return np.repeat(self.terms, np.diff(self.bounds))

    def spans(self, terms: Ints) -> tuple[Ints, Ints]:
        places = self.terms.searchsorted(terms)
        return self.bounds[places], self.bounds[places + (self.terms.take(places, mode="clip") == terms)]


class Postings:
    """An inverted index that only grows. Adding costs about the size of what is added."""

    def __init__(self) -> None:
        self._segments: list[_Segment] = []

    @property
    def nbytes(self) -> int:
        return sum(column.nbytes for segment in self._segments for column in segment)

    def add(self, slots: Sequence[int], hashes: Ints, lengths: Ints) -> None:
        """Add up to ``MOST_IN_A_BATCH`` documents, given the hash of each term and how many each has."""
        if not len(hashes):
            return
        openings = lengths.clip(max=_OPENING_TERMS)
        keys = np.concatenate((hashes, hashes[spread(lengths.cumsum() - lengths, openings)]))
        keys &= -MOST_IN_A_BATCH
        keys |= np.tile(np.arange(len(lengths), dtype=np.int16), 2).repeat(np.append(lengths, openings))
        keys.sort()
        bounds = np.concatenate(([True], keys[1:] != keys[:-1], [True])).nonzero()[0]
        counts = np.diff(bounds.astype(np.int32)).clip(max=255).astype(np.uint8)
        keys = keys[bounds[:-1]]
        owners = np.array(slots, np.int32)[keys.astype(np.int16) & (MOST_IN_A_BATCH - 1)]
        keys &= -MOST_IN_A_BATCH
        segment = _Segment.of(keys, owners, counts)
        while self._segments and len(self._segments[-1].slots) < min(
            _FULL_SEGMENT, _MERGE_RATIO * len(segment.slots)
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
            sizes = ends - starts
            if len(entries := spread(starts, sizes)):
                yield sizes, segment.slots[entries].astype(np.int64), segment.counts[entries]


def _merge(older: _Segment, newer: _Segment) -> _Segment:
    terms = newer.term_of_each_entry()
    places = np.repeat(older.spans(newer.terms)[1], np.diff(newer.bounds))
    return _Segment.of(
        np.insert(older.term_of_each_entry(), places, terms),
        np.insert(older.slots, places, newer.slots),
        np.insert(older.counts, places, newer.counts),
    )
