"""
Export and import of shared memories' access settings. Their notes are in scope records, which come later.

An older release refuses an export with such a record. It would otherwise take those notes for global ones.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from airflow_agent_memory.service import shared
from airflow_agent_memory.service.upkeep.archive.context import Checking, Exporting, Importing
from airflow_agent_memory.service.upkeep.archive.format import Record, SharedRecord
from airflow_agent_memory.store import database, scopes
from airflow_agent_memory.store import shared as stored
from airflow_agent_memory.store.shared import SharedAccess


def export(out: Exporting) -> Iterator[Record]:
    for access in stored.every(out.connection):
        if out.options.covers(access.scope):
            out.counts["shared_memories"] += 1
            yield SharedRecord.of(access)


def check(record: SharedRecord, checking: Checking) -> None:
    with checking.in_use():
        shared.check(_access(record))
    with database.reading() as connection:
        if record.team is not None and record.team not in stored.teams(connection):
            checking.warnings.append(
                f"Warning: the shared memory {record.name!r} belongs to team {record.team!r}, which this "
                "Airflow lacks. Create the team, or set another with `airflow agent-memory shared access`."
            )


def restore(records: Iterator[SharedRecord], into: Importing) -> None:
    """Settings that are here already stay, so that an import admits no DAG unasked."""
    dry_run = into.options.dry_run
    for access in map(_access, records):
        into.shared.add(access.name)
        with database.reading() if dry_run else into.transactions.writing() as connection:
            if not dry_run:
                scopes.lock(connection, access.scope)
            here = stored.get(connection, access.name)
            if here == access:
                continue
            if here is not None and not into.options.overwrite:
                into.differs("kept", f"the access to {access.scope}", "it is set otherwise here")
                continue
            into.counts["shared_memories"] += 1
            if not dry_run:
                shared.store(connection, into.caller, access, is_new=here is None)


def _access(record: SharedRecord) -> SharedAccess:
    access = record.to(SharedAccess)
    return replace(access, admitted_dags=tuple(sorted(set(access.admitted_dags))))
