"""One scope's live notes, laid out so that a search does no Python work per note."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.notes.note import Note
from airflow_agent_memory.core.prompt import count_tokens, render_line
from airflow_agent_memory.core.search.dialogue import Dialogue, speaker_of
from airflow_agent_memory.core.search.postings import Ints, Postings
from airflow_agent_memory.core.search.tokens import terms
from airflow_agent_memory.core.search.vectors import Vectors

Mask = NDArray[np.bool_]

_COLUMNS = {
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
}
_BATCH = 5000
_MOST_HEADING_TERMS = 24
# Measured: a Note, its id and numbers, and its share of the list, the dictionary and the dialogue.
_BYTES_PER_NOTE = 400
_BYTES_WHEN_EMPTY = 4000


class NoteIndex:
    """
    One scope's live notes. Not thread-safe.

    Each note has a slot, which is its row in every column. A removed note's slot stays empty until empty
    slots outnumber the others, and the index is rebuilt.

    :param notes: The notes, in any order.
    """

    def __init__(self, notes: Iterable[Note] = ()) -> None:
        self.vectors = Vectors()
        self._build(list(notes))

    def _build(self, notes: Sequence[Note]) -> None:
        self._notes: list[Note | None] = []
        self._slots: dict[int, int] = {}
        self._columns: dict[str, NDArray[Any]] = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
        self._postings = Postings()
        self._retired = Postings()
        self._order: Ints = np.empty(0, np.int64)
        self._ordered_slots = 0
        self._dialogue: Dialogue | None = None
        self._note_bytes = 0
        self.total_length = 0
        self._add(notes)

    def __len__(self) -> int:
        return len(self._slots)

    def __iter__(self) -> Iterator[Note]:
        return filter(None, self._notes)

    @property
    def nbytes(self) -> int:
        arrays = sum(column.nbytes for column in self._columns.values()) + self._order.nbytes
        arrays += self._postings.nbytes + self._retired.nbytes + self.vectors.nbytes
        return _BYTES_WHEN_EMPTY + arrays + self._note_bytes

    def apply(self, added: Iterable[Note], removed: Iterable[int]) -> None:
        """Update the index. ``removed`` holds versions, and may name some that are in ``added``."""
        gone = set(removed)
        new = [note for note in added if note.version not in gone and note.version not in self._slots]
        slots = [self._slots[version] for version in gone if version in self._slots]
        if len(self._notes) - len(self) + len(slots) > len(self) - len(slots):
            kept = np.setdiff1d(np.flatnonzero(self.column("live")), slots)
            self.vectors.keep(kept)
            self._build([*map(self.note, kept), *new])
        else:
            self._remove(slots)
            self._add(new)
            self._dialogue = None

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        """Add embeddings, keyed by note version. Versions that are not in the index are ignored."""
        if known := {self._slots[version]: vectors[version] for version in vectors if version in self._slots}:
            self.vectors.put(list(known), list(known.values()), len(self._columns["live"]))

    def lacks_vectors(self) -> bool:
        return bool((self.column("live") & ~self.vectors.present(len(self._notes))).any())

    def note(self, slot: int) -> Note:
        note = self._notes[slot]
        assert note is not None
        return note

    def column(self, name: str) -> NDArray[Any]:
        """One of ``_COLUMNS``, by slot."""
        return self._columns[name][: len(self._notes)]

    def visible(self, now: datetime) -> Mask:
        """Which slots hold a note that has not expired."""
        visible: Mask = self.column("live") & (self.column("expires") > now.timestamp())
        return visible

    def document_order(self) -> Ints:
        """The slots of the live notes, from the top of the document."""
        if self._ordered_slots < len(self._notes) or len(self._order) != len(self):
            order = np.append(self._order, np.arange(self._ordered_slots, len(self._notes)))
            order = order[self.column("live")[order]]
            positions = self.column("position")[order]
            if (positions[1:] <= positions[:-1]).any():
                # Nearly sorted already, which a stable sort takes in linear time.
                order = order[np.lexsort((self.column("version")[order], positions))]
            self._order, self._ordered_slots = order, len(self._notes)
        return self._order

    def in_order(self, name: str) -> NDArray[Any]:
        """One of ``_COLUMNS``, in document order."""
        return self.column(name)[self.document_order()]

    def dialogue(self) -> Dialogue:
        if self._dialogue is None:
            self._dialogue = Dialogue(*map(self.in_order, ("speaker", "heading", "asks")))
        return self._dialogue

    def frequencies(self, hashes: Ints) -> Ints:
        """How many live notes hold each term."""
        return self._postings.frequencies(hashes) - self._retired.frequencies(hashes)

    def find(self, hashes: Ints) -> Iterator[tuple[Ints, Ints, NDArray[np.uint8]]]:
        """As :meth:`Postings.find`. Matches include empty slots."""
        return self._postings.find(hashes)

    def _add(self, notes: Sequence[Note]) -> None:
        self._reserve(len(self._notes) + len(notes))
        for start in range(0, len(notes), _BATCH):
            batch = notes[start : start + _BATCH]
            slots = range(len(self._notes), len(self._notes) + len(batch))
            documents = [_document(note) for note in batch]
            self._postings.add(slots, documents)
            rows = map(_row, batch, documents)
            for column, values in zip(self._columns.values(), zip(*rows, strict=True), strict=True):
                column[slots.start : slots.stop] = values
            self._notes += batch
            self._slots.update(zip((note.version for note in batch), slots, strict=True))
            self._note_bytes += sum(map(_size, batch))
            self.total_length += sum(map(len, documents))

    def _remove(self, slots: Sequence[int]) -> None:
        for start in range(0, len(slots), _BATCH):
            batch = slots[start : start + _BATCH]
            documents = [_document(self.note(slot)) for slot in batch]
            self._retired.add(batch, documents)
            self.total_length -= sum(map(len, documents))
        for slot in slots:
            note = self.note(slot)
            self._note_bytes -= _size(note)
            del self._slots[note.version]
            self._notes[slot] = None
            self._columns["live"][slot] = False

    def _reserve(self, size: int) -> None:
        if size > len(self._columns["live"]):
            self._columns = {
                name: np.append(column, np.zeros(size + size // 8 - len(column), column.dtype))
                for name, column in self._columns.items()
            }


def _document(note: Note) -> list[str]:
    return terms(note.text) + _heading_terms(note.heading)


@lru_cache(maxsize=256)
def _heading_terms(heading: str) -> list[str]:
    return terms(heading)[-_MOST_HEADING_TERMS:]


def _row(note: Note, document: Sequence[str]) -> tuple[float, ...]:
    """A note's values, in the order of ``_COLUMNS``."""
    return (
        True,
        note.version,
        note.position,
        note.origin_revision,
        note.pinned,
        math.inf if note.expires_at is None else note.expires_at.timestamp(),
        hash(note.heading),
        len(document),
        count_tokens(render_line(note)),
        speaker_of(note.text),
        "?" in note.text or "\uff1f" in note.text,
    )


def _size(note: Note) -> int:
    return _BYTES_PER_NOTE + sys.getsizeof(note.text) + len(note.heading)
