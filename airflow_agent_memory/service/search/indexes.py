"""This process's search indexes: one per scope, updated from the revision log, in an LRU cache."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import takewhile

from airflow_agent_memory import settings
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.search.index import NoteIndex
from airflow_agent_memory.core.search.vectors import Vectors
from airflow_agent_memory.store import database, entries, vectors
from airflow_agent_memory.store.scopes import ScopeState

# Measured: a slot, its lock, its key and its place in the cache.
_BYTES_PER_SLOT = 700


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: NoteIndex = field(default_factory=NoteIndex)
    generation: str = ""
    revision: int = 0
    index_bytes: int = 0
    model_key: str = ""
    #: Stored vectors up to this id need not be read again.
    vectors_read: int = 0

    @property
    def nbytes(self) -> int:
        return _BYTES_PER_SLOT + self.index_bytes


# A scope's live index is under revision None; one for `as_of` is under its revision.
_Key = tuple[Scope, int | None]
_slots: OrderedDict[_Key, _Slot] = OrderedDict()
_slots_lock = threading.Lock()


@contextmanager
def borrowed(
    wanted: Sequence[tuple[ScopeState, int | None]], model_key: str | None = None
) -> Iterator[list[NoteIndex]]:
    """
    Lock and yield the indexes of scopes at those revisions (None means the latest).

    List the widest scope first, to avoid deadlocks, and do not hold a database connection.

    :param model_key: Also load the stored vectors of this embedding model.
    """
    slots = []
    grew = False
    # One lock at a time: building a large DAG's index must not block other DAGs' use of the global one.
    for state, past in wanted:
        if revision := state.revision if past is None else past:
            slot = _slot((state.scope, past))
            with slot.lock:
                grew |= _catch_up(slot, state, revision)
                if model_key:
                    grew |= _read_vectors(slot, state, model_key)
            slots.append(slot)
    with ExitStack() as stack:
        for slot in slots:
            stack.enter_context(slot.lock)
        yield [slot.index for slot in slots]
    if grew:
        _evict()


def _slot(key: _Key) -> _Slot:
    with _slots_lock:
        if key not in _slots:
            _slots[key] = _Slot()
        _slots.move_to_end(key)
        return _slots[key]


def _catch_up(slot: _Slot, state: ScopeState, revision: int) -> bool:
    if slot.generation != state.generation:
        with database.reading() as connection:
            notes = entries.notes_at(connection, state, revision)
        slot.index, slot.vectors_read = NoteIndex(notes), 0
    elif slot.revision < revision:
        with database.reading() as connection:
            added, removed = entries.changes_since(connection, state, slot.revision)
        slot.generation = ""  # If applying fails midway, the next caller builds the index anew.
        slot.index.apply(added, removed)
    else:
        return False
    slot.generation, slot.revision, slot.index_bytes = state.generation, revision, slot.index.nbytes
    return True


def _read_vectors(slot: _Slot, state: ScopeState, model_key: str) -> bool:
    if slot.model_key != model_key:
        slot.index.vectors, slot.model_key, slot.vectors_read = Vectors(), model_key, 0
    if not slot.index.lacks_vectors():
        return False
    after = slot.vectors_read
    with database.reading() as connection:
        while page := vectors.page_after(connection, state.id, model_key, slot.revision, after):
            slot.index.add_vectors({row.version: row.embedding for row in page})
            # The vector of a note that is newer than the index must be read again once the note is in it.
            if slot.vectors_read == after:
                for row in takewhile(lambda row: row.added_revision <= slot.revision, page):
                    slot.vectors_read = row.id
            after = page[-1].id
    before, slot.index_bytes = slot.index_bytes, slot.index.nbytes
    return slot.index_bytes > before


def _evict() -> None:
    most = settings.index_cache_bytes()
    with _slots_lock:
        total = sum(slot.nbytes for slot in _slots.values())
        if total > most:
            # Oldest first, but an index larger than the whole cache goes before any other.
            for key in sorted(_slots, key=lambda key: _slots[key].nbytes <= most):
                total -= _slots.pop(key).nbytes
                if total <= most:
                    break
