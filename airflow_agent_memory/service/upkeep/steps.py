"""A large addition to a scope as several revisions, so that its lock is never held for long."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from airflow_agent_memory.core.errors import LimitExceeded, Unavailable
from airflow_agent_memory.core.importing.steps import split
from airflow_agent_memory.core.notes.entry import Entry, EntryChanges
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import quotas
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits
from airflow_agent_memory.service.upkeep.transactions import Transactions
from airflow_agent_memory.store import archive, database, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.scopes import ScopeState

T = TypeVar("T")
#: Works out a change, and anything else that its caller needs. Once a part is made, it must give the rest.
Planner = Callable[[Connection, ScopeState], tuple[EntryChanges, T]]
#: Stores what belongs with a step, in its transaction. It is also given the blocks that are still to come.
AlsoStore = Callable[[Connection, ScopeState, T, Sequence[Entry]], None]

BLOCKS_AT_ONCE = 10_000
# After this many plans in a row that others' writes outdated, the next is made under the lock.
_MOST_OUTDATED = 3


@dataclass(frozen=True)
class Plan(Generic[T]):
    seen: ScopeState
    change: EntryChanges
    result: T

    def change_for(self, connection: Connection, state: ScopeState) -> EntryChanges | None:
        """The change, moved behind any notes that were appended since. None if it is outdated."""
        if state == self.seen or not (state.revision or self.seen.revision):
            return self.change
        end, shift = self.seen.last_position, state.last_position - self.seen.last_position
        only_appends = not self.change.removed and all(one.position > end for one in self.change.added)
        if archive.is_outdated(connection, self.seen, state, only_appends):
            return None
        added = [
            replace(one, position=one.position + shift) if one.position > end else one
            for one in self.change.added
        ]
        return EntryChanges(added, self.change.removed)


def preview(scope: Scope, planner: Planner[T]) -> Plan[T]:
    """Plan a change without a lock, and refuse it if the scope would grow past its limits."""
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        change, result = planner(connection, state)
    quotas.refuse_growth_past_limits(state, commits.with_totals_after(state, change))
    return Plan(state, change, result)


def commit(
    caller: Caller,
    scope: Scope,
    action: str,
    planner: Planner[T],
    transactions: Transactions,
    *,
    also: AlsoStore[T] | None = None,
    reason: str | None = None,
    plan: Plan[T] | None = None,
) -> Plan[T]:
    """
    Make the change, and return the plan for the whole of it. Repeating a killed call finishes it.

    :param plan: One that :func:`preview` gave earlier.
    """
    whole = plan = plan or preview(scope, planner)
    outdated, done = 0, set[str]()

    def plan_rest(connection: Connection, state: ScopeState) -> tuple[EntryChanges, T]:
        """A note that an earlier step added is missing only if someone has removed it since."""
        change, result = planner(connection, state)
        gone = done - {entry.note_id for entry in change.removed}
        return replace(change, added=[entry for entry in change.added if entry.note_id not in gone]), result

    try:
        while True:
            with transactions.writing() as connection:
                state = scopes.lock(connection, scope)
                change = plan.change_for(connection, state)
                if change is None and outdated == _MOST_OUTDATED:
                    plan = Plan(state, *plan_rest(connection, state))
                    change = plan.change
                if change is not None:
                    whole = whole if done else plan
                    step, later = split(change, BLOCKS_AT_ONCE)
                    state = commits.commit(connection, caller, state, action, step, reason=reason)
                    if also:
                        also(connection, state, plan.result, later)
                    if not later:
                        return whole
            if change is None:
                plan, outdated = preview(scope, plan_rest), outdated + 1
            else:
                done.update(entry.note_id for entry in step.added)
                plan, outdated = Plan(state, EntryChanges(later), plan.result), 0
    except (LimitExceeded, Unavailable) as error:
        if done:
            raise type(error)(f"Only the first part was added; run it again for the rest. {error}") from None
        raise
