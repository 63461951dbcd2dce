"""
``clean``: drop what is older than an admin wants to keep. Live notes stay, unless they have expired.

It takes many short transactions. Each leaves memory consistent, and the next run finishes a killed one.
"""

from __future__ import annotations

from collections import Counter
from datetime import datetime
from functools import partial

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.entry import EntryChanges
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import audit, clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.failures import upkeep as failures
from airflow_agent_memory.service.notes import commits, placement
from airflow_agent_memory.service.runs.held import ending
from airflow_agent_memory.service.upkeep import archive, batches
from airflow_agent_memory.service.workspace import history as file_history
from airflow_agent_memory.store import database, entries, health, retention, revisions, scopes, tries
from airflow_agent_memory.store.scopes import ScopeState


def clean(caller: Trusted, before: datetime, dry_run: bool) -> dict[str, int]:
    """Returns how many of each kind of thing were dropped, or would be."""
    if before > clock.now():
        raise InvalidInput("That time is in the future. Give the time before which history may go.")
    dropped: Counter[str] = Counter(revisions=0, old_versions=0, expired_notes=0)
    dropped["run_records"] = batches.drop(retention.old_tries(before), dry_run)
    dropped.update(failures.clean(before, dry_run))
    dropped["approved_proposals"] = batches.drop(retention.old_approved_proposals(before), dry_run)
    for rows in (retention.old_last_reads(before), *health.of_removed_notes(before)):
        batches.drop(rows, dry_run)
    with database.reading() as connection:
        written = [state for state in scopes.all_states(connection) if state.revision]
    given = _GivenVersions(before)
    for state in written:
        dropped.update(_drop_history(state, before, given, dry_run))
        dropped["expired_notes"] += _forget_expired(caller, state, before, dry_run)
    dropped["held_changes"] = ending.clean(before, dry_run)
    dropped.update(file_history.clean(before, dry_run))
    dropped.update(conversations.clean(before, dry_run))
    if not dry_run:
        archive.drop_unfinished(caller)
        with database.writing() as connection:
            audit.record(connection, caller, "clean", GLOBAL, before=before.isoformat(), **dropped)
    return dict(dropped)


class _GivenVersions:
    """The versions that kept run records name. Each call reads only the records that are new to it."""

    def __init__(self, since: datetime) -> None:
        self._since, self._last_read = since, 0
        self._versions: set[int] = set()

    def up_to_now(self) -> set[int]:
        while True:
            with database.reading() as connection:
                reads = tries.versions_given(connection, self._since, self._last_read, batches.ROWS_AT_ONCE)
            if not reads:
                return self._versions
            self._versions.update(*reads.values())
            self._last_read = max(reads)


def _drop_history(
    state: ScopeState, before: datetime, given: _GivenVersions, dry_run: bool
) -> dict[str, int]:
    with database.reading() as connection:
        if not (kept_from := revisions.latest_at(connection, state, before)):
            return {}
        old_revisions = retention.old_revisions(state, kept_from).keys(connection)
        old_versions = retention.old_versions(state, kept_from)
        versions = old_versions.keys(connection)
    newly_old = sum(revision >= state.kept_from for revision in old_revisions)
    if newly_old and not dry_run and not _keep_from(state, kept_from, newly_old):
        return {}
    in_records = given.up_to_now() if versions else set()
    unneeded = [version for version in versions if version not in in_records]
    dropped = batches.drop(old_versions, dry_run, partial(scopes.lock_again, seen=state), unneeded)
    if old_revisions and not dry_run:
        _drop_revisions(state, kept_from, list(old_revisions))
    return {"revisions": newly_old, "old_versions": dropped}


def _keep_from(seen: ScopeState, kept_from: int, newly_old: int) -> bool:
    """Put older history out of every reader's reach. False if another ``clean`` came first."""
    with database.writing() as connection:
        state = scopes.lock_again(connection, seen)
        if state is None or state.kept_from != seen.kept_from:
            return False
        scopes.update(connection, state, kept_from=kept_from, revision_count=state.revision_count - newly_old)
        scopes.invalidate_indexes(connection, state)
    return True


def _drop_revisions(seen: ScopeState, kept_from: int, old: list[int]) -> None:
    """A revision that wrote the text of a kept entry stays, since it names the author."""
    with database.reading() as connection:
        needed = retention.origins(connection, seen)
    rows = retention.old_revisions(seen, kept_from)
    for batch in database.batches((one for one in old if one not in needed), batches.ROWS_AT_ONCE):
        with database.writing() as connection:
            state = scopes.lock_again(connection, seen)
            if state and state.revision != seen.revision:
                needed |= retention.origins(connection, state, added_after=seen.revision)
                seen = state
            rows.delete(connection, [one for one in batch if one not in needed])


def _forget_expired(caller: Trusted, seen: ScopeState, before: datetime, dry_run: bool) -> int:
    with database.reading() as connection:
        # An expired lead-in stays, because it is what keeps its items out of prompts.
        expired = [
            note
            for note in entries.expired(connection, seen, before)
            if not placement.introduces_others(connection, seen, note)
        ]
    if dry_run:
        return len(expired)
    forgotten = 0
    for batch in database.batches(expired, batches.ROWS_AT_ONCE):
        with database.writing() as connection:
            if state := scopes.lock_again(connection, seen):
                change = EntryChanges(removed=entries.still_live(connection, batch))
                commits.commit(connection, caller, state, "expire", change)
                forgotten += len(change.removed)
    return forgotten
