"""An inverted index from terms to notes, stored as a few sorted arrays."""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.search.tokens import terms

Ints = NDArray[np.int64]

# Segments stop merging at this many entries, which bounds the pause and the memory that a merge takes.
_FULL_SEGMENT = 500_000
_MERGE_RATIO = 8
# The low bits of a term's hash are zero. Adding a batch puts the document's number there, and sorts once.
_DOCUMENT_BITS = 15
MOST_IN_A_BATCH = 1 << _DOCUMENT_BITS
_HASH_BYTES = 8
# A text tends to name its subject first, so this many of its first terms count twice.
_OPENING_TERMS = 8


def hash_terms(terms: Iterable[str]) -> Ints:
    """Terms are kept as hashes, which saves holding a vocabulary. They never leave the process."""
    return np.fromiter(map(hash, terms), np.int64) & -MOST_IN_A_BATCH


class Vocabulary(dict[str, bytes]):
    """
    The packed hashes of the terms in each piece of text between spaces, worked out once for a batch.

    :param language: The stemmer's language.
    """

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, piece: str) -> bytes:
        self[piece] = hashes = array("q", map(hash, terms(piece, self._language))).tobytes()
        return hashes

    def document(self, text: str, last: int | None = None) -> bytes:
        """A text as :meth:`Postings.add` takes it, or only its ``last`` terms. Documents can be joined."""
        hashes = b"".join(map(self.__getitem__, text.split()))
        return hashes if last is None else hashes[-last * _HASH_BYTES :]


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
        return sum(column.nbytes for segment in self._segments for column in segment)

    def add(self, slots: Sequence[int], documents: Sequence[bytes]) -> Ints:
        """Add up to ``MOST_IN_A_BATCH`` documents, and return the number of terms in each."""
        lengths = np.fromiter(map(len, documents), np.int64) // _HASH_BYTES
        if not lengths.any():
            return lengths
        openings = [document[: _OPENING_TERMS * _HASH_BYTES] for document in documents]
        keys = np.frombuffer(b"".join([*documents, *openings]), np.int64) & -MOST_IN_A_BATCH
        numbers = np.tile(np.arange(len(documents), dtype=np.int16), 2)
        keys |= np.repeat(numbers, np.append(lengths, lengths.clip(max=_OPENING_TERMS)))
        keys.sort()
        starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
        counts = np.diff(starts, append=len(keys)).clip(max=255).astype(np.uint8)
        keys = keys[starts]
        owners = np.array(slots, np.int32)[keys & (MOST_IN_A_BATCH - 1)]
        segment = _Segment(keys & -MOST_IN_A_BATCH, owners, counts)
        while self._segments and len(self._segments[-1].terms) < min(
            _FULL_SEGMENT, _MERGE_RATIO * len(segment.terms)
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
