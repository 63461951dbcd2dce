"""An inverted index from terms to notes, stored as a few sorted arrays."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.search.tokens import as_number, terms

Ints = NDArray[np.int64]

# Segments stop merging at this many entries, which bounds the pause and the memory that a merge takes.
_FULL_SEGMENT = 400_000
_MERGE_RATIO = 8
# The low bits of a term's hash are zero. Adding a batch puts the document's number there, and sorts once.
_DOCUMENT_BITS = 15
MOST_IN_A_BATCH = 1 << _DOCUMENT_BITS
_HASH_BYTES = 8
_LONG_NUMBER = 6
_MOST_PIECES = 100_000
_pack_hash = struct.Struct("q").pack
# A text tends to name its subject first, so this many of its first terms count twice.
_OPENING_TERMS = 8


def hash_terms(terms: Iterable[str]) -> Ints:
    """Terms are kept as hashes, which saves holding a vocabulary. They never leave the process."""
    return np.fromiter(map(hash, terms), np.int64) & -MOST_IN_A_BATCH


class Vocabulary(dict[str, str]):
    """
    The hashes of the terms in each piece of text between spaces, worked out once for many notes.

    The hashes' bytes are held as Latin-1 strings, which Python joins several times faster than bytes.

    :param language: The stemmer's language.
    """

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, piece: str) -> str:
        # Long numbers seldom repeat, and would make the dictionary too large for the processor's cache.
        if len(piece) >= _LONG_NUMBER and (number := as_number(piece)):
            return _pack_hash(hash(number)).decode("latin-1")
        if len(self) >= _MOST_PIECES:
            self.clear()
        packed = self[piece] = array("q", map(hash, terms(piece, self._language))).tobytes().decode("latin-1")
        return packed

    def ending(self, text: str, last: int) -> str:
        """The ``last`` terms of a text, to be added to other documents."""
        return "".join(map(self.__getitem__, text.split()))[-last * _HASH_BYTES :]

    def documents(self, texts: Iterable[str], endings: Iterable[str]) -> list[str]:
        """The texts as :meth:`Postings.add` takes them, each with its ending from :meth:`ending`."""
        join, hashes_of = "".join, self.__getitem__
        return [join(map(hashes_of, text.split())) + end for text, end in zip(texts, endings, strict=True)]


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

    def add(self, slots: Sequence[int], documents: Sequence[str]) -> Ints:
        """Add up to ``MOST_IN_A_BATCH`` documents, and return the number of terms in each."""
        lengths = np.fromiter(map(len, documents), np.int64) // _HASH_BYTES
        if not lengths.any():
            return lengths
        openings = [document[: _OPENING_TERMS * _HASH_BYTES] for document in documents]
        keys = np.frombuffer("".join([*documents, *openings]).encode("latin-1"), np.int64) & -MOST_IN_A_BATCH
        numbers = np.tile(np.arange(len(documents), dtype=np.int16), 2)
        keys |= np.repeat(numbers, np.append(lengths, lengths.clip(max=_OPENING_TERMS)))
        keys.sort()
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        counts = np.diff(starts, append=len(keys)).clip(max=255).astype(np.uint8)
        keys = keys[starts]
        owners = np.array(slots, np.int32)[keys & (MOST_IN_A_BATCH - 1)]
        segment = _Segment.of(keys & -MOST_IN_A_BATCH, owners, counts)
        while self._segments and len(self._segments[-1].slots) < min(
            _FULL_SEGMENT, _MERGE_RATIO * len(segment.slots)
        ):
            segment = _merge(self._segments.pop(), segment)
        self._segments.append(segment)
        return lengths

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
            if total := int(sizes.sum()):
                entries = np.arange(total) + np.repeat(ends - sizes.cumsum(), sizes)
                yield sizes, segment.slots[entries].astype(np.int64), segment.counts[entries]


def _merge(older: _Segment, newer: _Segment) -> _Segment:
    terms = newer.term_of_each_entry()
    places = np.repeat(older.spans(newer.terms)[1], np.diff(newer.bounds))
    return _Segment.of(
        np.insert(older.term_of_each_entry(), places, terms),
        np.insert(older.slots, places, newer.slots),
        np.insert(older.counts, places, newer.counts),
    )
