"""
Export and import.

An import reads the export twice. The first pass checks every record and writes nothing. The second writes
in short transactions, each of which skips what is there already, so an interrupted import can be repeated.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby
from typing import IO, Any

from airflow_agent_memory.core.errors import AgentMemoryError, LimitExceeded, SecretRefused
from airflow_agent_memory.core.scope import GLOBAL
from airflow_agent_memory.service import audit
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.upkeep.archive import (
    conversations,
    failures,
    health,
    lines,
    notes,
    runs,
    scope_import,
    shared,
    workspace,
)
from airflow_agent_memory.service.upkeep.archive.context import (
    Checking,
    Exporting,
    ExportOptions,
    Importing,
    ImportOptions,
)
from airflow_agent_memory.service.upkeep.archive.format import (
    AgentKeyRecord,
    AgentRecord,
    ConversationRecord,
    FailureRecord,
    HealthRecord,
    Record,
    ScopeRecord,
    SharedRecord,
    TaskTryRecord,
)
from airflow_agent_memory.store import archive

_SECTIONS = (shared, notes, health, failures, runs, workspace, conversations)
_CHECK: dict[type[Record], Callable[[Any, Checking], None]] = {
    SharedRecord: shared.check,
    ScopeRecord: scope_import.check,
    HealthRecord: health.check,
    FailureRecord: failures.check,
    TaskTryRecord: runs.check,
    AgentRecord: workspace.check,
    AgentKeyRecord: workspace.check,
    ConversationRecord: conversations.check,
}
_RESTORE: dict[type[Record], Callable[[Iterator[Any], Importing], None]] = {
    SharedRecord: shared.restore,
    ScopeRecord: scope_import.restore,
    HealthRecord: health.restore,
    FailureRecord: failures.restore,
    TaskTryRecord: runs.restore,
    AgentRecord: workspace.restore,
    AgentKeyRecord: workspace.restore,
    ConversationRecord: conversations.restore,
}


@dataclass(frozen=True)
class Imported:
    counts: Counter[str]
    #: Lines for the user: warnings, and what stays different from the export.
    remarks: list[str]


def export(counts: Counter[str], options: ExportOptions) -> Iterator[str]:
    """The lines of an export. ``counts`` is updated with the number of records of each kind."""
    with archive.snapshot() as connection:
        exporting = Exporting(connection, counts, options)
        notes.require_dags(exporting)
        yield from lines.write(record for section in _SECTIONS for record in section.export(exporting))


def restore(caller: Trusted, file: IO[str], options: ImportOptions) -> Imported:
    """Import an export from a seekable file. One that is damaged or refused changes nothing."""
    warnings: list[str] = []

    def checked() -> Iterator[Record]:
        for line in lines.read(file):
            with _explained(f"In the record on line {line.number}:", can_trust=True):
                _CHECK[type(line.record)](line.record, Checking(line.is_intact or options.trust, warnings))
            yield line.record

    importing = Importing(caller, replace(options, dry_run=True))
    with _explained("Nothing was imported."):
        _restore_all(checked(), importing)
    if not options.dry_run:
        file.seek(0)
        importing = Importing(caller, options)
        with _explained("The import stopped part of the way. Run it again to add the rest."):
            _restore_all((line.record for line in lines.read(file)), importing)
            with importing.transactions.writing() as connection:
                audit.record(connection, caller, "import", GLOBAL, **importing.counts)
    return Imported(+importing.counts, [*warnings, *importing.differences])


def drop_unfinished(caller: Trusted) -> None:
    """Delete what interrupted imports had staged."""
    importing = Importing(caller, ImportOptions())
    scope_import.drop_staged(importing)
    workspace.drop_staged(importing)


def _restore_all(records: Iterator[Record], into: Importing) -> None:
    for kind, same in groupby(records, type):
        _RESTORE[kind](same, into)


@contextmanager
def _explained(lead: str, can_trust: bool = False) -> Iterator[None]:
    try:
        yield
    except AgentMemoryError as error:
        is_optional = can_trust and isinstance(error, SecretRefused | LimitExceeded)
        advice = " Or add --trust to import it as it is." if is_optional else ""
        raise type(error)(f"{lead} {error}{advice}") from None
