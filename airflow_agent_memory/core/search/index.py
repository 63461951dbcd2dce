"""One scope's live notes, laid out so that a search does no Python work per note."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from airflow_agent_memory.core.notes.kinds import kind_of
from airflow_agent_memory.core.notes.note import NoteRow, NoteVersion
from airflow_agent_memory.core.prompt import line_tokens
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.core.search.dialogue import Dialogue, speaker_of
from airflow_agent_memory.core.search.postings import MOST_IN_A_BATCH, Ints, Postings, Vocabulary
from airflow_agent_memory.core.search.tokens import ENGLISH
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
    "kind": np.int8,
}
_MOST_HEADING_TERMS = 24
# Measured: a Note, its id and numbers, and its share of the list, the dictionary and the dialogue.
_BYTES_PER_NOTE = 400
_BYTES_WHEN_EMPTY = 4000
_VERSION, _TEXT, _HEADING = map(itemgetter, (1, 2, 3))


class NoteIndex:
    """
    One scope's live notes. Not thread-safe.

    Each note has a slot, which is its row in every column. A removed note's slot stays empty until empty
    slots outnumber the others, and the index is rebuilt.

    :param notes: The notes, in any order.
    :param language: The stemmer's language.
    """

    def __init__(self, notes: Iterable[NoteVersion] = (), language: str = ENGLISH) -> None:
        self.language = language
        self.vectors = Vectors()
        self._scope = GLOBAL
        self._build(self._rows_of(notes))

    @classmethod
    def of_rows(cls, scope: Scope, rows: Sequence[NoteRow], language: str) -> NoteIndex:
        """Faster for a large scope, as only the notes that are asked for become objects."""
        index = cls(language=language)
        index._scope = scope
        index._add(rows)
        return index

    def _rows_of(self, notes: Iterable[NoteVersion]) -> list[NoteRow]:
        rows = []
        for note in notes:
            self._scope = note.scope
            rows.append(note.row)
        return rows

    def _build(self, rows: Sequence[NoteRow]) -> None:
        self._notes: list[NoteRow | NoteVersion | None] = []
        self._slots: dict[int, int] = {}
        self._columns: dict[str, NDArray[Any]] = {name: np.empty(0, kind) for name, kind in _COLUMNS.items()}
        self._postings = Postings()
        self._retired = Postings()
        self._order: Ints = np.empty(0, np.int64)
        self._ordered_slots = 0
        self._dialogue: Dialogue | None = None
        self._note_bytes = 0
        self.total_length = 0
        self._add(rows)

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def nbytes(self) -> int:
        arrays = sum(column.nbytes for column in self._columns.values()) + self._order.nbytes
        arrays += self._postings.nbytes + self._retired.nbytes + self.vectors.nbytes
        return _BYTES_WHEN_EMPTY + arrays + self._note_bytes

    def apply(self, added: Iterable[NoteVersion], removed: Iterable[int]) -> None:
        """Update the index. ``removed`` holds versions, and may name some that are in ``added``."""
        gone = set(removed)
        new = self._rows_of(one for one in added if one.version not in gone and not self.holds(one))
        slots = [self._slots[version] for version in gone if version in self._slots]
        if len(self._notes) - len(self) + len(slots) > len(self) - len(slots):
            kept = np.setdiff1d(np.flatnonzero(self.column("live")), slots)
            self.vectors.keep(kept)
            self._build([*map(self._row, kept), *new])
        else:
            self._remove(slots)
            self._add(new)
            self._dialogue = None

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        """Add embeddings, keyed by note version. Versions that are not in the index are ignored."""
        if known := {self._slots[version]: vectors[version] for version in vectors if version in self._slots}:
            self.vectors.put(list(known), list(known.values()), len(self._columns["live"]))

    def holds(self, note: NoteVersion) -> bool:
        return note.version in self._slots

    def lacks_vectors(self) -> bool:
        return bool((self.column("live") & ~self.vectors.present(len(self._notes))).any())

    def note(self, slot: int) -> NoteVersion:
        note = self._notes[slot]
        if isinstance(note, tuple):
            note = self._notes[slot] = NoteVersion.from_row(self._scope, note)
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

    def _row(self, slot: int) -> NoteRow:
        note = self._notes[slot]
        return note if isinstance(note, tuple) else self.note(slot).row

    def _add(self, rows: Sequence[NoteRow]) -> None:
        self._reserve(len(self._notes) + len(rows))
        vocabulary = Vocabulary(self.language)
        for start in range(0, len(rows), MOST_IN_A_BATCH):
            batch = rows[start : start + MOST_IN_A_BATCH]
            slots = range(len(self._notes), len(self._notes) + len(batch))
            lengths = self._postings.add(slots, _documents(batch, vocabulary))
            for name, values in {"length": lengths, **_values(batch, self.language)}.items():
                self._columns[name][slots.start : slots.stop] = values
            self._notes += batch
            self._slots.update(zip(map(_VERSION, batch), slots, strict=True))
            self._note_bytes += _size(batch)
            self.total_length += int(lengths.sum())

    def _remove(self, slots: Sequence[int]) -> None:
        vocabulary = Vocabulary(self.language)
        for start in range(0, len(slots), MOST_IN_A_BATCH):
            batch = slots[start : start + MOST_IN_A_BATCH]
            rows = list(map(self._row, batch))
            self.total_length -= int(self._retired.add(batch, _documents(rows, vocabulary)).sum())
            self._note_bytes -= _size(rows)
        for slot in slots:
            del self._slots[self.note(slot).version]
            self._notes[slot] = None
            self._columns["live"][slot] = False

    def _reserve(self, size: int) -> None:
        if size > len(self._columns["live"]):
            self._columns = {
                name: np.append(column, np.zeros(size + size // 8 - len(column), column.dtype))
                for name, column in self._columns.items()
            }


def _documents(rows: Sequence[NoteRow], vocabulary: Vocabulary) -> list[str]:
    headings = {one: vocabulary.ending(one, _MOST_HEADING_TERMS) for one in set(map(_HEADING, rows))}
    return vocabulary.documents(map(_TEXT, rows), map(headings.__getitem__, map(_HEADING, rows)))


def _values(rows: Sequence[NoteRow], language: str) -> dict[str, ArrayLike]:
    """The notes' values for each of ``_COLUMNS`` but the length."""
    ids, versions, texts, headings, positions, revisions, pinned, expiries, markers = (
        list(map(itemgetter(field), rows)) for field in range(len(rows[0]))
    )
    return {
        "live": True,
        "version": versions,
        "position": positions,
        "revision": revisions,
        "pinned": pinned,
        "expires": [one.timestamp() if one else math.inf for one in expiries],
        "heading": list(map(hash, headings)),
        "tokens": list(map(line_tokens, ids, texts)),
        "speaker": [speaker_of(text, language) if ":" in text else 0 for text in texts],
        "asks": ["?" in text or "\uff1f" in text for text in texts],
        "kind": list(map(kind_of, markers, texts)),
    }


def _size(rows: Sequence[NoteRow]) -> int:
    texts = sum(map(str.__sizeof__, map(_TEXT, rows)))
    return _BYTES_PER_NOTE * len(rows) + texts + sum(map(len, map(_HEADING, rows)))
