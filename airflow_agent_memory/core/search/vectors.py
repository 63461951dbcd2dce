"""Embeddings at one byte for each dimension, a quarter of their size as floats."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from airflow_agent_memory.core.search.postings import Ints

# Rows are turned into floats this many at a time, which stay in the processor's cache.
_CHUNK = 256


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

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._scales.nbytes

    def present(self, size: int) -> NDArray[np.bool_]:
        return _fit(self._scales, size) > 0

    def put(self, slots: Sequence[int], vectors: Sequence[bytes], capacity: int) -> None:
        """``capacity`` is how many slots to make room for."""
        rows = np.frombuffer(b"".join(vectors), np.int8).reshape(len(vectors), -1)
        if len(self._rows) < capacity:
            grown = np.zeros((capacity, rows.shape[1]), np.int8)
            grown[: len(self._rows), : self._rows.shape[1]] = self._rows
            self._rows, self._scales = grown, _fit(self._scales, capacity)
        self._rows[slots] = rows
        self._scales[slots] = 1 / np.linalg.norm(rows.astype(np.float32), axis=1).clip(min=1)

    def keep(self, slots: Ints) -> None:
        """Keep only these slots, renumbered from 0."""
        slots = slots[slots < len(self._rows)]
        self._rows, self._scales = self._rows[slots], self._scales[slots]

    def similarities(self, vector: bytes, size: int) -> NDArray[np.float32]:
        """The cosine similarity for each of the first ``size`` slots; 0 for a note with no embedding."""
        query = np.frombuffer(vector, np.int8).astype(np.float32)
        rows = self._rows[:size]
        products = np.zeros(size, np.float32)
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            products[start : start + len(chunk)] = chunk.astype(np.float32) @ query
        return products * _fit(self._scales, size) / np.float32(max(float(np.linalg.norm(query)), 1))


def _fit(values: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    return np.append(values[:size], np.zeros(max(size - len(values), 0), np.float32))
