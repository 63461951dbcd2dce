"""Split many texts at their spaces, and make a Python string only of each *distinct* piece."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from airflow_agent_memory.core.search.postings import Ints, spread

_SPACE = ord(" ")
_INT_BYTES = 8
# Random, so that nobody can write two pieces that get the same key.
_FACTORS = [np.uint64(secrets.randbits(64) | 1) for _ in range(3)]
# By a piece's length: which bits of the 8 bytes at its start belong to it.
_OWN_BITS = np.array([256**size - 1 for size in range(_INT_BYTES + 1)], np.uint64)


class Pieces(NamedTuple):
    #: Each piece once, but for a few repeats, such as of long ones.
    distinct: list[str]
    #: The texts' pieces in order, as places in ``distinct``. One spare code follows the pieces of each text.
    codes: Ints
    #: Where those spare codes are.
    spares: Ints


def split(texts: Sequence[bytes]) -> Pieces:
    """Split UTF-8 at ASCII spaces and control characters. It takes about 20 times their size in memory."""
    data = b" " + b" . ".join([*texts, b" " * _INT_BYTES])
    content = np.frombuffer(data, np.uint8)
    is_space = content <= _SPACE
    edges = (is_space[1:] != is_space[:-1]).nonzero()[0] + 1
    starts, ends = edges[::2], edges[1::2]
    spares = starts.searchsorted(np.cumsum(np.fromiter(map(len, texts), np.int64) + 3) - 1)

    # Sorting the keys with each piece's place in their low bits is several times faster than an argsort.
    place_bits = len(starts).bit_length()
    keys = _keys(data, starts, ends)
    places = keys & -(1 << place_bits)
    places |= np.arange(len(starts))
    places.sort()
    places &= (1 << place_bits) - 1
    keys = keys[places]
    firsts = np.append(True, keys[1:] != keys[:-1]).nonzero()[0]
    codes = np.empty(len(starts), np.int64)
    codes[places] = np.arange(len(firsts)).repeat(np.diff(firsts, append=len(keys)))

    chosen = places[firsts]
    # Copy each piece with the separator after it, and turn control characters into spaces.
    distinct = np.maximum(content[spread(starts[chosen], ends[chosen] - starts[chosen] + 1)], _SPACE)
    return Pieces(distinct[:-1].tobytes().decode().split(" "), codes, spares)


def _keys(data: bytes, starts: Ints, ends: Ints) -> Ints:
    """
    A hash of each piece's length and its first and last 8 bytes.

    A piece over 16 bytes also has its position hashed, so it matches no other.
    """
    int_at = np.ndarray(len(data) - _INT_BYTES + 1, "<u8", data, strides=(1,))
    sizes = ends - starts
    keys = (int_at[starts] & _OWN_BITS.take(sizes, mode="clip")) * _FACTORS[0]
    longer = (sizes > _INT_BYTES).nonzero()[0]
    apart = np.where(sizes[longer] > 2 * _INT_BYTES, starts[longer] + 2 * _INT_BYTES, sizes[longer])
    mixed = keys[longer]
    for part in (apart.view(np.uint64), int_at[ends[longer] - _INT_BYTES]):
        # A product's low bits do not depend on a factor's high ones, so those are moved down first.
        mixed = (mixed ^ mixed >> 32) * _FACTORS[1]
        mixed = (mixed ^ mixed >> 32 ^ part) * _FACTORS[2]
    keys[longer] = mixed
    signed: Ints = keys.view(np.int64)
    return signed
