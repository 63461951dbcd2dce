"""The short transactions of an import."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from operator import attrgetter
from typing import TypeVar

from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import quotas
from airflow_agent_memory.store import archive, database, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

T = TypeVar("T")
Plan = Callable[[Connection, ScopeState], tuple[EntryChanges, T]]

_BUSY_SECONDS = 0.25
# A writer that waits for SQLite's lock tries it every 0.1 seconds, so it could miss a shorter gap.
_GAP_SECONDS = 0.12


class Transactions:
    """Opens transactions, and leaves gaps between them for other writers."""

    def __init__(self) -> None:
        self._busy = 0.0

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        if self._busy >= _BUSY_SECONDS:
            time.sleep(_GAP_SECONDS)
            self._busy = 0.0
        started = time.monotonic()
        with database.writing() as connection:
            yield connection
        self._busy += time.monotonic() - started

    @contextmanager
    def planned(
        self, scope: Scope, plan: Plan[T]
    ) -> Iterator[tuple[Connection, ScopeState, EntryChanges, T]]:
        """Plan a change, then lock the scope. Notes that tasks added meanwhile do not void the plan."""
        seen, change, result = preview(scope, plan)
        with self.writing() as connection:
            state = scopes.lock(connection, scope)
            if state != seen and (state.revision or seen.revision):
                if archive.only_appended(connection, seen, state):
                    shift = state.last_position - seen.last_position
                    added = [
                        replace(one, position=one.position + shift)
                        if one.position > seen.last_position
                        else one
                        for one in change.added
                    ]
                    change = EntryChanges(added, change.removed)
                else:
                    change, result = plan(connection, state)
            yield connection, state, change, result


def preview(scope: Scope, plan: Plan[T]) -> tuple[ScopeState, EntryChanges, T]:
    """Plan a change without a lock, and refuse it if the scope would grow past its limits."""
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        change, result = plan(connection, state)
    notes, size = (
        sum(map(measure, change.added)) - sum(map(measure, change.removed))
        for measure in (attrgetter("is_note"), attrgetter("size"))
    )
    quotas.refuse_growth_past_limits(
        state, replace(state, note_count=state.note_count + notes, size=state.size + size)
    )
    return state, change, result
