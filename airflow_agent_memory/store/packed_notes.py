"""
The stored form of the notes in one prompt block or search, at about five bytes a note.

It is compressed JSON: the versions as differences, the reasons, and the placements. It holds no text, so
purging a note's entries erases the note from run records too. A change to it needs a migration.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from airflow_agent_memory.core.prompt import PLAIN, Placement, Reason

_REASONS: tuple[Reason | None, ...] = (None, "pinned", "matched", "filler")


def pack(versions: Sequence[int], reasons: Sequence[Reason | None], placements: Sequence[Placement]) -> bytes:
    parts = [
        [after - before for before, after in pairwise([0, *versions])],
        [_REASONS.index(reason) for reason in reasons],
        [0 if one == PLAIN else [one.step, one.rows, one.remark, one.continues] for one in placements],
    ]
    return zlib.compress(json.dumps(parts, separators=(",", ":")).encode())


def unpack(packed: bytes | None) -> tuple[list[int], list[Reason | None], list[Placement]]:
    steps, reasons, placements = _parts(packed)
    return (
        list(accumulate(steps)),
        [_REASONS[code] for code in reasons],
        [Placement(one[0], tuple(one[1]), one[2], one[3]) if one else PLAIN for one in placements],
    )


def versions(packed: bytes | None) -> list[int]:
    return list(accumulate(_parts(packed)[0]))


def _parts(packed: bytes | None) -> Any:
    return json.loads(zlib.decompress(packed)) if packed else ([], [], [])
