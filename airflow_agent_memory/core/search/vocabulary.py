"""The terms of many notes at once, as hashes."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from airflow_agent_memory.core.search import pieces
from airflow_agent_memory.core.search.postings import Ints, spread
from airflow_agent_memory.core.search.tokens import as_number, terms

_HASH_BYTES = 8
_LONG_NUMBER = 6
_MOST_PIECES = 100_000
_MOST_HEADING_TERMS = 24
# Bounds the memory that splitting takes.
_BYTES_AT_ONCE = 2 * 1024 * 1024
_pack_hash = struct.Struct("q").pack


class Vocabulary:
    """
    Reads notes, and works out the terms in each piece of text between spaces only once.

    :param language: The stemmer's language.
    """

    def __init__(self, language: str) -> None:
        self._language = language
        self._known: dict[str, bytes] = {}

    def read(self, texts: Sequence[bytes], headings: Sequence[str]) -> tuple[Ints, Ints]:
        """The hashes of each UTF-8 text's terms, then of its heading's last ones; and how many each has."""
        chunks = np.fromiter(map(len, texts), np.int64).cumsum() // _BYTES_AT_ONCE
        bounds = pairwise([0, *(chunks[1:] != chunks[:-1]).nonzero()[0] + 1, len(texts)])
        parts = [self._read(texts[start:end], headings[start:end]) for start, end in bounds]
        hashes, lengths = map(np.concatenate, zip(*parts, strict=True))
        return hashes, lengths

    def _hashes(self, some: Sequence[str]) -> list[bytes]:
        """For each piece, the packed hashes of its terms."""
        known = zip(map(self._known.get, some), some, strict=True)
        return [self._learn(piece) if packed is None else packed for packed, piece in known]

    def _learn(self, piece: str) -> bytes:
        # Long numbers seldom repeat, and would make the dictionary too large for the processor's cache.
        if len(piece) >= _LONG_NUMBER and (number := as_number(piece)):
            return _pack_hash(hash(number))
        if len(self._known) >= _MOST_PIECES:
            self._known.clear()
        packed = self._known[piece] = array("q", map(hash, terms(piece, self._language))).tobytes()
        return packed

    def _read(self, texts: Sequence[bytes], headings: Sequence[str]) -> tuple[Ints, Ints]:
        distinct, codes, spares = pieces.split(texts)
        packed = self._hashes(distinct)
        # A text's heading counts as one more piece, in the spare place after it.
        heading_codes = {}
        for heading in set(headings):
            heading_codes[heading] = len(packed)
            whole = b"".join(self._hashes(heading.split()))
            packed.append(whole[-_MOST_HEADING_TERMS * _HASH_BYTES :])
        codes[spares] = np.fromiter(map(heading_codes.__getitem__, headings), np.int64)

        sizes = np.fromiter(map(len, packed), np.int64) // _HASH_BYTES
        counts = sizes[codes]
        hashes = np.frombuffer(b"".join(packed), np.int64)[spread((sizes.cumsum() - sizes)[codes], counts)]
        return hashes, np.add.reduceat(counts, np.append(0, spares[:-1] + 1))
