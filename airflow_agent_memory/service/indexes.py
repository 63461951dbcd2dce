"""This process's search indexes: one per scope, caught up from the revision log, bounded in size."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from airflow_agent_memory import settings
from airflow_agent_memory.core.index import NoteIndex
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.store import database, entries
from airflow_agent_memory.store.scopes import ScopeState


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    index: NoteIndex = field(default_factory=NoteIndex)
    generation: str = ""
    revision: int = 0
    nbytes: int = 0


# A scope's live index is under revision None; one for `as_of` is under its revision.
_Key = tuple[Scope, int | None]
_slots: OrderedDict[_Key, _Slot] = OrderedDict()
_slots_lock = threading.Lock()


@contextmanager
def borrowed(wanted: Sequence[tuple[ScopeState, int | None]]) -> Iterator[list[NoteIndex]]:
    """Scopes' indexes at those revisions (None: the latest). Ask widest first, and hold no connection."""
    grew = False
    with ExitStack() as stack:
        indexes = []
        for state, past in wanted:
            if revision := state.revision if past is None else past:
                slot = _slot((state.scope, past))
                stack.enter_context(slot.lock)
                grew |= _catch_up(slot, state, revision)
                indexes.append(slot.index)
        yield indexes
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
        slot.index = NoteIndex(notes)
    elif slot.revision < revision:
        with database.reading() as connection:
            added, removed = entries.changes_since(connection, state, slot.revision)
        slot.generation = ""  # If applying fails midway, the next caller builds the index anew.
        slot.index.apply(added, removed)
    else:
        return False
    slot.generation, slot.revision, slot.nbytes = state.generation, revision, slot.index.nbytes
    return True


def _evict() -> None:
    most = settings.index_cache_bytes()
    with _slots_lock:
        total = sum(slot.nbytes for slot in _slots.values())
        while total > most:
            total -= _slots.popitem(last=False)[1].nbytes
