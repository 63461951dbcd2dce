"""Export and import of known failures."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.core.scope import Scope, check_dag_id
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import screening
from airflow_agent_memory.service.failures import recording
from airflow_agent_memory.service.upkeep.archive.context import Checking, Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import ExportedFailedTry, FailureRecord, Record
from airflow_agent_memory.store import database, failed_tries, failures, fixes
from airflow_agent_memory.store.failed_tries import FailedTry, TryPlace
from airflow_agent_memory.store.failures import FailureKind

_TALLY = ("error", "count", "retried", "cured", "first_seen", "last_seen", "days")
_FIELDS = ("id", "dag_id", "task_id", "signature", "team", *_TALLY)


def export(out: Exporting) -> Iterator[Record]:
    if out.options.notes_only:
        return
    for dag_id in sorted(failures.last_known_teams(out.connection)):
        if not out.options.covers(Scope(dag_id)):
            continue
        for kind in failures.of_dag(out.connection, dag_id):
            out.counts["failures"] += 1
            yield FailureRecord(
                **{name: getattr(kind, name) for name in _FIELDS},
                fixes=fixes.targets(out.connection, kind.id),
                tries=[
                    ExportedFailedTry(
                        ti_id=one.ti_id,
                        run_id=one.place.run_id,
                        map_index=one.place.map_index,
                        try_number=one.place.try_number,
                        failed_at=one.failed_at,
                        noted_at=one.noted_at,
                    )
                    for one in failed_tries.of_kind(out.connection, kind.id)
                ],
            )


def check(record: FailureRecord, checking: Checking) -> None:
    check_dag_id(record.dag_id)
    names = (record.task_id, record.team, *(f"{one.ti_id} {one.run_id}" for one in record.tries))
    check_text(" ".join(filter(None, (record.error, *names))), "A failure")
    checking.history("A failure's task", record.task_id)


def restore(records: Iterator[FailureRecord], into: Importing) -> None:
    """Counts are not added up, so an import can be repeated: a kind keeps the higher of the two."""
    for record in records:
        kind = FailureKind(**{name: getattr(record, name) for name in _FIELDS})
        kind = replace(kind, error=screening.mask(kind.error))
        with database.reading() as connection:
            present = failures.find(connection, kind)
            tied = fixes.targets(connection, present.id) if present else []
            if not present and failures.get(connection, kind.id):  # It was moved to another DAG since.
                kind = replace(kind, id=new_note_id())
        if present and present.count >= kind.count and set(record.fixes) <= set(tied):
            continue
        into.counts["failures"] += 1
        if not into.options.dry_run:
            _store(record, kind, tied, into)


def _store(record: FailureRecord, kind: FailureKind, tied: list[str], into: Importing) -> None:
    with into.transactions.writing() as connection:
        stored = failures.lock_or_add(connection, kind)
        tally = {name: getattr(kind, name) for name in _TALLY} if kind.count > stored.count else {}
        failures.update(connection, stored.id, **tally, checked_revision=failures.UNCHECKED)
        # Those made here go last, and so stay the ones that are shown.
        for target_id in [*record.fixes, *(one for one in tied if one not in record.fixes)]:
            fixes.tie(connection, stored.id, target_id)
    for batch in database.batches(record.tries):
        tries = [
            FailedTry(
                one.ti_id,
                stored.id,
                TryPlace(kind.dag_id, one.run_id, kind.task_id, one.map_index, one.try_number),
                one.failed_at,
                awaits_retry=False,
                noted_at=one.noted_at,
            )
            for one in batch
        ]
        with into.transactions.writing() as connection:
            if failures.get(connection, stored.id, lock=True):
                failed_tries.add(connection, *tries)
    recording.trim(stored)
