"""Export and import of when notes were last used, and of dismissed health findings."""

from __future__ import annotations

from collections.abc import Iterator

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.upkeep.archive.context import Checking, Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import ExportedDismissal, HealthRecord, Record
from airflow_agent_memory.store import database, health, last_reads, note_lists, scopes
from airflow_agent_memory.store.health import Dismissal

_NOTES_AT_ONCE = 2000


def export(out: Exporting) -> Iterator[Record]:
    """Also with ``notes_only``: notes keep their dates, so without their uses old ones would look unused."""
    options = out.options
    for state in scopes.all_states(out.connection):
        is_left_out = options.notes_only and state.scope.kind == "key" and not options.with_keys
        if state.note_count and options.covers(state.scope) and not is_left_out:
            used, dismissals = (
                health.last_uses(out.connection, state),
                health.dismissals(out.connection, state),
            )
            if used or dismissals:
                exported = [ExportedDismissal.of(one) for one in dismissals]
                yield HealthRecord(**state.scope.names, last_used=used, dismissals=exported)


def check(record: HealthRecord, checking: Checking) -> None:
    """Its other fields are ids and times, which its type checks."""
    Scope.from_names(vars(record))


def restore(records: Iterator[HealthRecord], into: Importing) -> None:
    for record in records:
        if into.options.dry_run:
            continue
        scope = Scope.from_names(vars(record))
        with database.reading() as connection:
            state = scopes.get(connection, scope)
        for batch in database.batches(record.last_used, _NOTES_AT_ONCE):
            with into.transactions.writing() as connection:
                live = note_lists.by_ids(connection, state, batch)
                last_reads.uses.advance(connection, {note_id: record.last_used[note_id] for note_id in live})
        for dismissals in database.batches(record.dismissals, _NOTES_AT_ONCE):
            with into.transactions.writing() as connection:
                if scopes.lock_again(connection, state):
                    health.dismiss(connection, state, (one.to(Dismissal) for one in dismissals))
