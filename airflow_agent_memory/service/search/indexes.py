"""This process's search indexes: one per scope, updated from the revision log, in an LRU cache."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from weakref import WeakValueDictionary

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.vectors import Vectors
from airflow_agent_memory.store import database, entries, revisions, vectors
from airflow_agent_memory.store.scopes import ScopeState

# Measured: a slot, its lock, its key and its place in the cache.
_BYTES_PER_SLOT = 700
_WAIT_SECONDS = 20


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: NoteIndex = field(default_factory=NoteIndex)
    generation: str = ""
    revision: int = 0
    #: When ``revision`` was written. A restored database gives its id to another revision.
    written_at: datetime | None = None
    #: The scope's revision and time when the index was last compared with the database.
    checked: tuple[int, datetime | None] = (0, None)
    index_bytes: int = 0
    model_key: str = ""
    #: Stored vectors up to this id need not be read again.
    vectors_read: int = 0
    borrowers: int = 0
    #: Its part of the cache's total.
    counted_bytes: int = 0


# A scope's live index is under revision None; one for `as_of` is under its revision.
_Key = tuple[Scope, int | None]


class _Cache:
    """Slots, the least recently used first. One that is borrowed is never dropped, and so not built twice."""

    def __init__(self) -> None:
        self._slots: OrderedDict[_Key, _Slot] = OrderedDict()
        self._build_locks: WeakValueDictionary[Scope, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()
        self._total_bytes = 0

    @contextmanager
    def slot(self, key: _Key) -> Iterator[_Slot]:
        with self._lock:
            slot = self._slots[key] = self._slots.get(key) or _Slot()
            self._slots.move_to_end(key)
            slot.borrowers += 1
        try:
            yield slot
        finally:
            with self._lock:
                slot.borrowers -= 1
                if not slot.borrowers and slot.counted_bytes != _BYTES_PER_SLOT + slot.index_bytes:
                    self._total_bytes += _BYTES_PER_SLOT + slot.index_bytes - slot.counted_bytes
                    slot.counted_bytes = _BYTES_PER_SLOT + slot.index_bytes
                    self._evict(key)

    def build_lock(self, scope: Scope) -> threading.Lock:
        """Held while any index of the scope is built, so that backfills do not build many at once."""
        with self._lock:
            return self._build_locks.setdefault(scope, threading.Lock())

    def _evict(self, changed: _Key) -> None:
        most = settings.index_cache_bytes()
        # An index larger than the whole cache goes before any other.
        if self._slots[changed].counted_bytes > most:
            self._total_bytes -= self._slots.pop(changed).counted_bytes
        while self._total_bytes > most:
            oldest = next((key for key, slot in self._slots.items() if not slot.borrowers), None)
            if oldest is None:
                return
            self._total_bytes -= self._slots.pop(oldest).counted_bytes


_cache = _Cache()


@contextmanager
def borrowed(
    wanted: Sequence[tuple[ScopeState, int | None]], model_key: str | None = None
) -> Iterator[list[NoteIndex]]:
    """
    Lock and yield the indexes of scopes at those revisions (None means the latest).

    List the widest scope first, to avoid deadlocks, and do not hold a database connection.

    :param model_key: Also load the stored vectors of this embedding model.
    """
    language = settings.language()
    slots = []
    with ExitStack() as stack:
        # One lock at a time: building a large DAG's index must not block other DAGs' use of the global one.
        for state, past in wanted:
            if revision := state.revision if past is None else past:
                slot = stack.enter_context(_cache.slot((state.scope, past)))
                with _holding(slot.lock):
                    _catch_up(slot, state, revision, language)
                    if model_key:
                        _read_vectors(slot, state, model_key)
                slots.append(slot)
        for slot in slots:
            stack.enter_context(_holding(slot.lock))
        yield [slot.index for slot in slots]


@contextmanager
def _holding(lock: threading.Lock) -> Iterator[None]:
    if not lock.acquire(timeout=_WAIT_SECONDS):
        raise Unavailable("This memory's search index is still being built. Try again.")
    try:
        yield
    finally:
        lock.release()


def _catch_up(slot: _Slot, state: ScopeState, revision: int, language: str) -> None:
    is_usable = slot.generation == state.generation and slot.index.language == language
    if is_usable and slot.checked == (state.revision, state.updated_at):
        return
    with database.reading() as connection:
        times = revisions.times(connection, [slot.revision, revision])
        is_usable = is_usable and slot.revision in times and times[slot.revision] == slot.written_at
        changes = None
        if is_usable and slot.revision < revision:
            had_any = slot.index.has_heading_notes()
            changes = entries.changes_since(connection, state, slot.revision, had_heading_notes=had_any)
    if changes or not is_usable:
        slot.generation = ""  # If this fails midway, the next caller builds the index anew.
        if changes:
            slot.index.apply(*changes)
        else:
            _build(slot, state, revision, language)
        slot.generation, slot.revision, slot.written_at = state.generation, revision, times.get(revision)
        slot.index_bytes = slot.index.nbytes
    slot.checked = state.revision, state.updated_at


def _build(slot: _Slot, state: ScopeState, revision: int, language: str) -> None:
    with _holding(_cache.build_lock(state.scope)):
        with database.reading() as connection:
            rows = entries.note_rows_at(connection, state, revision)
        slot.index, slot.vectors_read = NoteIndex.of_rows(state.scope, rows, language), 0


def _read_vectors(slot: _Slot, state: ScopeState, model_key: str) -> None:
    if slot.model_key != model_key:
        slot.index.vectors, slot.model_key, slot.vectors_read = Vectors(), model_key, 0
    if not slot.index.lacks_vectors():
        return
    after = slot.vectors_read
    with database.reading() as connection:
        while page := vectors.page_after(connection, state.id, model_key, slot.revision, after):
            slot.index.add_vectors({row.version: row.embedding for row in page})
            # The vector of a note that is newer than the index must be read again once the note is in it.
            if slot.vectors_read == after:
                for row in takewhile(lambda row: row.added_revision <= slot.revision, page):
                    slot.vectors_read = row.id
            after = page[-1].id
    slot.index_bytes = slot.index.nbytes
