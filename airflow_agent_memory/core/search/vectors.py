"""Embeddings at one byte for each dimension, a quarter of their size as floats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from airflow_agent_memory.core.search.postings import Ints

# Rows are turned into floats this many at a time, which stay in the processor's cache.
_CHUNK = 128
# In a larger scope, only the notes that are nearest by their signs alone are compared in full.
_EXACT_UP_TO = 3000
_LEAST_COMPARED = 1000


@dataclass(frozen=True)
class Meaning:
    """
    A query's embedding and its similarity threshold.

    :param vector: Its embedding, from :func:`pack`.
    :param threshold: The least cosine similarity at which a note that shares no word with it is found.
    """

    vector: bytes
    threshold: float


def pack(embedding: ArrayLike) -> bytes:
    values = np.nan_to_num(np.asarray(embedding, np.float32))
    return bytes(np.rint(values * (127 / (np.abs(values).max() or 1))).astype(np.int8).tobytes())


class Vectors:
    """The embeddings of an index's notes, by slot. A note may not have one yet."""

    def __init__(self) -> None:
        self._rows = np.zeros((0, 0), np.int8)
        # One over each row's length, or 0 where there is no row.
        self._scales = np.zeros(0, np.float32)
        # Each dimension's sign as one bit, with a column for each slot.
        self._signs = np.zeros((0, 0), np.uint64)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._scales.nbytes + self._signs.nbytes

    def present(self, size: int) -> NDArray[np.bool_]:
        return _fit(self._scales, size) > 0

    def put(self, slots: Sequence[int], vectors: Sequence[bytes], capacity: int) -> None:
        """``capacity`` is how many slots to make room for."""
        rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
        signs = _signs_of(rows)
        if len(self._rows) < capacity:
            self._rows = _grown(self._rows, capacity, rows.shape[1])
            self._signs = _grown(self._signs, len(signs), capacity)
            self._scales = _fit(self._scales, capacity)
        self._rows[slots], self._signs[:, slots] = rows, signs
        self._scales[slots] = 1 / np.linalg.norm(rows.astype(np.float32), axis=1).clip(min=1)

    def keep(self, slots: Ints) -> None:
        """Keep only these slots, renumbered from 0."""
        slots = slots[slots < len(self._rows)]
        self._rows, self._scales = self._rows[slots], self._scales[slots]
        self._signs = np.ascontiguousarray(self._signs[:, slots])

    def nearest(
        self, vector: bytes, among: NDArray[np.bool_], also: Ints
    ) -> tuple[Ints, NDArray[np.float32]]:
        """
        The slots that are nearest to a vector, in no order, and their cosine similarities.

        :param among: Which slots may be chosen.
        :param also: Slots that are compared however far they are, if they have an embedding.
        """
        query = np.frombuffer(vector, np.int8)
        size = min(len(among), len(self._rows))
        chosen = among[:size] & (self._scales[:size] > 0)
        if (count := int(np.count_nonzero(chosen))) > _EXACT_UP_TO:
            differing = np.bitwise_count(self._signs[:, :size] ^ _signs_of(query[np.newaxis]))
            distances = differing.sum(axis=0, dtype=np.uint16)
            distances[also[also < size]] = 0
            most = max(_LEAST_COMPARED, count // 20)
            chosen &= distances <= np.bincount(distances[chosen]).cumsum().searchsorted(most)
        slots = np.flatnonzero(chosen)
        values = query.astype(np.float32)
        products = np.empty(len(slots), np.float32)
        for start in range(0, len(slots), _CHUNK):
            rows = self._rows.take(slots[start : start + _CHUNK], axis=0)
            products[start : start + _CHUNK] = rows.astype(np.float32) @ values
        return slots, products * self._scales[slots] / np.float32(max(float(np.linalg.norm(values)), 1))


def _signs_of(rows: NDArray[np.int8]) -> NDArray[np.uint64]:
    bits = np.packbits(rows > 0, axis=1)
    return _grown(bits, len(bits), -(-bits.shape[1] // 8) * 8).view(np.uint64).T


def _grown(table: NDArray[Any], height: int, width: int) -> NDArray[Any]:
    grown = np.zeros((height, width), table.dtype)
    grown[: table.shape[0], : table.shape[1]] = table
    return grown


def _fit(values: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    return np.append(values[:size], np.zeros(max(size - len(values), 0), np.float32))
