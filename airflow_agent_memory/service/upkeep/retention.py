"""``clean``: drop what is older than an admin wants to keep. Live notes stay, unless they have expired."""

from __future__ import annotations

from collections import Counter
from datetime import datetime

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.notes.entry import Change
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import audit, clock
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.conversations import upkeep as conversations
from airflow_agent_memory.service.notes import commits
from airflow_agent_memory.service.runs.held import ending
from airflow_agent_memory.service.upkeep import archive
from airflow_agent_memory.service.workspace import history as file_history
from airflow_agent_memory.store import database, entries, retention, revisions, scopes, tries


def clean(caller: Trusted, before: datetime, dry_run: bool) -> dict[str, int]:
    """Returns how many of each kind of thing were dropped, or would be."""
    if before > clock.now():
        raise InvalidInput("That time is in the future. Give the time before which history may go.")
    dropped: Counter[str] = Counter(revisions=0, old_versions=0, expired_notes=0)
    with database.writing() as connection:
        dropped["run_records"] = retention.drop_tries(connection, before, dry_run)
        dropped["approved_proposals"] = retention.drop_approved_proposals(connection, before, dry_run)
        every_scope = [state.scope for state in scopes.all_states(connection)]
    given = _versions_given(before)
    for scope in every_scope:  # One transaction each, so that tasks are not kept waiting.
        with database.writing() as connection:
            state = scopes.lock(connection, scope)
            if kept_from := revisions.latest_at(connection, state, before):
                old, versions = retention.drop_history(connection, state, kept_from, given, dry_run)
                dropped.update(revisions=old, old_versions=versions)
            expired = entries.expired(connection, state, before)
            dropped["expired_notes"] += len(expired)
            if not dry_run:
                commits.commit(connection, caller, state, "expire", Change(removed=expired))
    dropped["held_changes"] = ending.clean(before, dry_run)
    dropped.update(file_history.clean(before, dry_run))
    dropped.update(conversations.clean(before, dry_run))
    if not dry_run:
        archive.drop_unfinished(caller)
        with database.writing() as connection:
            audit.record(connection, caller, "clean", GLOBAL, before=before.isoformat(), **dropped)
    return dict(dropped)


def _versions_given(since: datetime) -> set[int]:
    """The versions that kept run records name."""
    given: set[int] = set()
    last = 0
    while True:
        with database.reading() as connection:
            reads = tries.versions_given(connection, since, last, 1000)
        if not reads:
            return given
        given.update(*reads.values())
        last = max(reads)
