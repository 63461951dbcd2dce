"""One scope's live notes, laid out so that a search does no Python work per note."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from airflow_agent_memory.core.notes.kinds import HAS_TABLE, TITLE
from airflow_agent_memory.core.notes.note import NoteRow, NoteVersion
from airflow_agent_memory.core.scope import GLOBAL, Scope
from airflow_agent_memory.core.search.columns import COLUMNS, encoded_texts, values_of
from airflow_agent_memory.core.search.dialogue import Dialogue
from airflow_agent_memory.core.search.order import DocumentOrder
from airflow_agent_memory.core.search.postings import MOST_IN_A_BATCH, Ints, Postings
from airflow_agent_memory.core.search.tokens import ENGLISH
from airflow_agent_memory.core.search.vectors import Vectors
from airflow_agent_memory.core.search.vocabulary import Vocabulary

Mask = NDArray[np.bool_]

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
        self._columns: dict[str, NDArray[Any]] = {name: np.empty(0, kind) for name, kind in COLUMNS.items()}
        self._postings = Postings()
        self._retired = Postings()
        self._order = DocumentOrder()
        self._first_expiry = math.inf
        self._dialogue: Dialogue | None = None
        self._note_bytes = 0
        self.total_length = 0
        self._add(rows)

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def nbytes(self) -> int:
        arrays = (
            sum(column.nbytes for column in self._columns.values())
            + self._order.slots.nbytes
            + self._order.breaks.nbytes
        )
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
            first_new = len(self._notes)
            self._add(new)
            # Notes that name no speaker change no conversation, if they go at the end.
            are_last = (self.document_order()[len(self) - len(new) :] >= first_new).all()
            if slots or not are_last or self.column("speaker")[first_new:].any():
                self._dialogue = None

    def add_vectors(self, vectors: Mapping[int, bytes]) -> None:
        """Add embeddings, keyed by note version. Versions that are not in the index are ignored."""
        if known := {self._slots[version]: vectors[version] for version in vectors if version in self._slots}:
            self.vectors.put(list(known), list(known.values()), len(self._columns["live"]))

    def holds(self, note: NoteVersion) -> bool:
        return note.version in self._slots

    def has_heading_notes(self) -> bool:
        """Whether a heading is among the notes, or was among them lately."""
        return bool(((self.column("kind") & ~HAS_TABLE) == TITLE).any())

    def lacks_vectors(self) -> bool:
        return bool((self.column("live") & ~self.vectors.present(len(self._notes))).any())

    def note(self, slot: int) -> NoteVersion:
        note = self._notes[slot]
        if isinstance(note, tuple):
            note = self._notes[slot] = NoteVersion.from_row(self._scope, note)
        assert note is not None
        return note

    def column(self, name: str) -> NDArray[Any]:
        """One of ``COLUMNS``, by slot."""
        return self._columns[name][: len(self._notes)]

    def visible(self, now: datetime) -> Mask:
        """Which slots hold a note that has not expired."""
        if not self.may_have_expired(now):
            return self.column("live").copy()
        visible: Mask = self.column("live") & (self.column("expires") > now.timestamp())
        return visible

    def may_have_expired(self, now: datetime) -> bool:
        return self._first_expiry <= now.timestamp()

    def document_order(self) -> Ints:
        """The slots of the live notes, from the top of the document."""
        return self._order.slots

    def arranged(self, by_slot: NDArray[Any]) -> NDArray[Any]:
        """A copy of the live slots' values, in document order."""
        return self._order.arranged(by_slot)

    def in_order(self, name: str) -> NDArray[Any]:
        """One of ``COLUMNS``, in document order."""
        return self.arranged(self.column(name))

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
            texts = encoded_texts(batch)
            hashes, lengths = vocabulary.read(texts, list(map(_HEADING, batch)))
            self._postings.add(slots, hashes, lengths)
            for name, values in {"length": lengths, **values_of(batch, texts, self.language)}.items():
                self._columns[name][slots.start : slots.stop] = values
            self._notes += batch
            self._slots.update(zip(map(_VERSION, batch), slots, strict=True))
            self._note_bytes += _size(batch)
            self.total_length += int(lengths.sum())
            self._first_expiry = min(self._first_expiry, self.column("expires")[slots.start :].min())
        live, positions, versions = map(self.column, ("live", "position", "version"))
        self._order = self._order.updated(live, positions, versions, len(self))

    def _remove(self, slots: Sequence[int]) -> None:
        vocabulary = Vocabulary(self.language)
        for start in range(0, len(slots), MOST_IN_A_BATCH):
            batch = slots[start : start + MOST_IN_A_BATCH]
            rows = list(map(self._row, batch))
            hashes, lengths = vocabulary.read(encoded_texts(rows), list(map(_HEADING, rows)))
            self._retired.add(batch, hashes, lengths)
            self.total_length -= int(lengths.sum())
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


def _size(rows: Sequence[NoteRow]) -> int:
    texts = sum(map(str.__sizeof__, map(_TEXT, rows)))
    return _BYTES_PER_NOTE * len(rows) + texts + sum(map(len, map(_HEADING, rows)))
