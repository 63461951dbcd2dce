"""Export and import of run records."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.service.upkeep.archive.context import Checking, Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import (
    ExportedAuthor,
    ExportedRead,
    Record,
    TaskTryRecord,
)
from airflow_agent_memory.store import archive, database, tries

_TRIES_AT_ONCE = 50
_MAX_TI_ID = 36


def export(out: Exporting) -> Iterator[Record]:
    if out.options.notes_only:
        return
    dag_ids = None if out.options.is_whole else out.options.dag_ids or ()
    for attempt in archive.tries_by_age(out.connection, dag_ids):
        out.counts["run_records"] += 1
        yield TaskTryRecord(
            ti_id=attempt.ti_id,
            author=ExportedAuthor.of(attempt.author),
            created_at=attempt.created_at,
            reads=[ExportedRead.of(one) for one in tries.reads_of(out.connection, attempt.ti_id)],
        )


def check(record: TaskTryRecord, checking: Checking) -> None:
    if len(record.ti_id) > _MAX_TI_ID:
        raise InvalidInput("A try's id is damaged. Export it again.")
    checking.history("A try's id", record.ti_id)


def restore(records: Iterator[TaskTryRecord], into: Importing) -> None:
    for batch in database.batches(records, _TRIES_AT_ONCE):
        by_id = {record.ti_id: record for record in batch}
        with database.reading() as connection:
            known = archive.known_tries(connection, by_id)
        missing = {ti_id: _reads(record, into) for ti_id, record in by_id.items() if ti_id not in known}
        into.counts["run_records"] += len(missing)
        if not missing or into.options.dry_run:
            continue
        with into.transactions.writing() as connection:
            known = archive.known_tries(connection, missing)
            new = [by_id[ti_id] for ti_id in missing if ti_id not in known]
            for record in new:
                attempt = tries.Try(record.ti_id, record.author.to(Author), record.created_at)
                tries.enrol(connection, attempt, proof="")
            tries.add_reads(connection, [(one.ti_id, read) for one in new for read in missing[one.ti_id]])


def _reads(record: TaskTryRecord, into: Importing) -> list[tries.Read]:
    return [
        replace(
            read.to(tries.Read),
            notes=[(note_id, into.note_versions.get(version, 0)) for note_id, version in read.notes],
        )
        for read in record.reads
    ]
