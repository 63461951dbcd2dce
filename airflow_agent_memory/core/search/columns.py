"""What an index keeps about each note beside its terms, with one array for each kind of value."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import repeat
from operator import itemgetter, ne
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from airflow_agent_memory.core.notes.kinds import ITEM, kind_of
from airflow_agent_memory.core.notes.note import BULLET, NoteRow
from airflow_agent_memory.core.prompt import LINE_FRAME, line_tokens
from airflow_agent_memory.core.search.dialogue import speaker_of

COLUMNS = {
    "live": np.bool_,
    "version": np.int64,
    "position": np.int64,
    "revision": np.int64,
    "pinned": np.bool_,
    "expires": np.float64,
    "heading": np.int64,
    "length": np.float32,
    "tokens": np.int32,
    "speaker": np.int64,
    "asks": np.bool_,
    "kind": np.int8,
}
_ID, _VERSION, _TEXT, _HEADING, _POSITION, _REVISION, _PINNED, _EXPIRY, _MARKER = map(itemgetter, range(9))

# A flag for each byte. A text's flags, ORed together, say whether it needs the slow check for a value.
_NOT_ASCII, _ESCAPED, _COLON, _QUESTION_MARK, _BAR = (1 << bit for bit in range(5))
_MARKS = {"<": _ESCAPED, "&": _ESCAPED, ":": _COLON, "?": _QUESTION_MARK, "|": _BAR}
_MARK_OF_BYTE = bytes(
    _NOT_ASCII if byte > 127 else _MARKS.get(chr(byte), 0 if chr(byte).isprintable() else _ESCAPED)
    for byte in range(256)
)


def encoded_texts(rows: Iterable[NoteRow]) -> list[bytes]:
    return [text.encode("utf-8", "replace") for text in map(_TEXT, rows)]


def values_of(rows: Sequence[NoteRow], texts: Sequence[bytes], language: str) -> dict[str, ArrayLike]:
    """The notes' values for each of ``COLUMNS`` but the length. ``texts`` is from :func:`encoded_texts`."""

    def column(name: str, values: Iterable[Any]) -> NDArray[Any]:
        return np.fromiter(values, COLUMNS[name], len(rows))

    sizes = column("tokens", map(len, texts))
    marks = np.frombuffer(b" ".join([*texts, b""]).translate(_MARK_OF_BYTE), np.uint8)
    marks = np.bitwise_or.reduceat(marks, (sizes + 1).cumsum() - sizes - 1)

    def having(found: NDArray[Any]) -> tuple[list[int], list[NoteRow]]:
        places = found.nonzero()[0].tolist()
        return places, [rows[place] for place in places]

    # What `line_tokens` comes to for ASCII that is shown as it is.
    tokens = (column("tokens", map(len, map(_ID, rows))) + sizes + LINE_FRAME + 3) // 4
    places, some = having(marks & (_NOT_ASCII | _ESCAPED))
    tokens[places] = list(map(line_tokens, map(_ID, some), map(_TEXT, some)))

    speakers = np.zeros(len(rows), np.int64)
    places, some = having(marks & _COLON)
    speakers[places] = [speaker_of(text, language) for text in map(_TEXT, some)]

    asks = marks & _QUESTION_MARK > 0
    places, some = having(marks & _NOT_ASCII)
    asks[places] = ["?" in text or "\uff1f" in text for text in map(_TEXT, some)]

    kinds = np.full(len(rows), ITEM)
    is_no_bullet = np.fromiter(map(ne, map(_MARKER, rows), repeat(BULLET)), np.bool_)
    places, some = having(marks & (_NOT_ASCII | _COLON | _BAR) | is_no_bullet)
    kinds[places] = list(map(kind_of, map(_MARKER, some), map(_TEXT, some)))

    expiries = list(map(_EXPIRY, rows))
    return {
        "live": True,
        "version": column("version", map(_VERSION, rows)),
        "position": column("position", map(_POSITION, rows)),
        "revision": column("revision", map(_REVISION, rows)),
        "pinned": column("pinned", map(_PINNED, rows)),
        "expires": [one.timestamp() if one else math.inf for one in expiries] if any(expiries) else math.inf,
        "heading": column("heading", map(hash, map(_HEADING, rows))),
        "tokens": tokens,
        "speaker": speakers,
        "asks": asks,
        "kind": kinds,
    }
