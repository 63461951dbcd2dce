"""Notes filtered and sorted by author, age and use, and forgotten together as one revision."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

from airflow_agent_memory.core.errors import Conflict, NotFound
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import clock, preconditions
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import commits, documents, reading
from airflow_agent_memory.service.review import policy
from airflow_agent_memory.store import database, note_lists, scopes
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.note_lists import NoteFilter
from airflow_agent_memory.store.note_lists import NoteOrder as NoteOrder
from airflow_agent_memory.store.scopes import ScopeState


@dataclass(frozen=True)
class Criteria:
    #: Part of the name of a user, DAG or task.
    author: str | None = None
    older_than_days: int | None = None
    unused_days: int | None = None

    def __bool__(self) -> bool:
        return self != Criteria()


@dataclass(frozen=True)
class Removal:
    #: The scope's revision afterwards.
    revision: int
    forgotten: int


def page(
    caller: Caller, scope: Scope, criteria: Criteria, order: NoteOrder, limit: int, offset: int = 0
) -> reading.NotePage:
    caller.require("GET", scope)
    wanted = _filter(criteria)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        found, total = note_lists.page(connection, state, wanted, order, limit, offset)
        return reading.NotePage(reading.details(connection, scope, found), total, state.revision)


def forget(caller: Caller, scope: Scope, note_ids: Collection[str], if_match: str | None = None) -> Removal:
    """Forget all those notes, or none if one of them is not there."""
    policy.require_direct_write(caller, "DELETE", scope)
    well_formed = {one for one in note_ids if re.fullmatch(NOTE_ID_PATTERN, one)}
    with database.writing() as connection:
        state = scopes.lock(connection, scope)
        preconditions.require_match(state, if_match)
        live = note_lists.by_ids(connection, state, well_formed)
        if missing := len(set(note_ids) - live.keys()):
            raise NotFound(
                f"{missing:,} of those notes are not in {scope}, so none was forgotten. List them again."
            )
        after = commits.commit(connection, caller, state, "forget", EntryChanges(removed=list(live.values())))
    return Removal(after.revision, len(live))


def forget_matching(caller: Caller, scope: Scope, criteria: Criteria, count: int, if_match: str) -> Removal:
    """Forget every note that matches, if those are still the ``count`` notes that the caller was shown."""
    policy.require_direct_write(caller, "DELETE", scope)
    wanted = _filter(criteria)

    def plan(connection: Connection, state: ScopeState) -> EntryChanges:
        return EntryChanges(removed=note_lists.all_matching(connection, state, wanted))

    with documents.planned(scope, plan, if_match) as (connection, state, change):
        if len(change.removed) != count:
            raise Conflict("Other notes match now, so none was forgotten. Reload the list, and look again.")
        return Removal(commits.commit(connection, caller, state, "forget", change).revision, count)


def _filter(criteria: Criteria) -> NoteFilter:
    check_text(criteria.author or "", "The author")
    ages = (criteria.older_than_days, criteria.unused_days)
    times = (None if days is None else clock.days_ago(days) for days in ages)
    return NoteFilter(criteria.author, *times)
