"""The run record: the notes and files that each task try of a DAG run read, wrote and proposed."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Annotated

from airflow_agent_memory.core.author import Author
from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.notes.note import NoteVersion
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import agents, answers
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.notes import history
from airflow_agent_memory.service.notes.history import RevisionDetails
from airflow_agent_memory.service.search import context
from airflow_agent_memory.service.search.retrieval import LoadedNote, recorded_selection
from airflow_agent_memory.service.shapes import ShownAs
from airflow_agent_memory.store import (
    airflow_tables,
    database,
    file_proposals,
    file_records,
    files,
    proposals,
    revisions,
    scopes,
    tries,
)
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.file_proposals import FileProposal
from airflow_agent_memory.store.file_records import FileRead
from airflow_agent_memory.store.files import FileVersion
from airflow_agent_memory.store.proposals import Proposal

_ShownVersion = Annotated[FileVersion, ShownAs(answers.FileVersionAnswer)]
_ShownFileProposal = Annotated[FileProposal, ShownAs(answers.FileProposalDetails)]


@dataclass(frozen=True)
class Given:
    """One prompt block or one search, with its notes as they were at that time."""

    at: datetime
    as_of: datetime | None
    notes: list[LoadedNote]
    left_out: int
    #: Notes that were given but are not shown: purged since, or where the caller may not read.
    hidden: int


@dataclass(frozen=True)
class TryRecord:
    task_id: str | None
    map_index: int | None
    try_number: int | None
    loaded: list[Given] = field(default_factory=list)
    recalled: list[Given] = field(default_factory=list)
    wrote: list[RevisionDetails] = field(default_factory=list)
    proposed: list[Annotated[Proposal, ShownAs(answers.ProposalDetails)]] = field(default_factory=list)
    files_read: list[Annotated[FileRead, ShownAs(answers.FileReadAnswer)]] = field(default_factory=list)
    files_written: list[_ShownVersion] = field(default_factory=list)
    files_proposed: list[_ShownFileProposal] = field(default_factory=list)


@dataclass(frozen=True)
class RunRecord:
    dag_id: str
    run_id: str
    tries: list[TryRecord]
    total_entries: int


_TryKey = tuple[str | None, int | None, int | None]


def record(
    caller: Caller,
    dag_id: str,
    run_id: str,
    limit: int,
    offset: int = 0,
    *,
    task_id: str | None = None,
    map_index: int | None = None,
) -> RunRecord:
    caller.require("GET", Scope(dag_id))
    sees_files = agents.may(caller)
    with database.reading() as connection:
        require_run(connection, dag_id, run_id)
        attempts = tries.of_run(connection, dag_id, run_id)
        written = revisions.by_run(connection, dag_id, run_id)
        proposed = proposals.by_author(connection, dag_id, run_id)
        authors = [attempt.author for attempt in attempts] + [revision.author for _, revision in written]
        files_written = files.by_run(connection, dag_id, run_id)
        files_proposed = file_proposals.by_run(connection, dag_id, run_id)
        if not sees_files:  # They learn which files changed, but not what the files hold.
            files_written = [
                replace(one, digest=one.digest and "hidden", summary=None, reason=None)
                for one in files_written
            ]
            files_proposed = [replace(one, text="", old_text=None) for one in files_proposed]
        authors += [proposal.author for proposal in proposed]
        authors += [one.author for one in files_written] + [one.author for one in files_proposed]
        keys = [
            key
            for key in dict.fromkeys(map(_key, authors))
            if task_id in (None, key[0]) and map_index in (None, key[1])
        ]
        records = {key: TryRecord(*key) for key in keys[offset : offset + limit]}

        reads: list[tuple[TryRecord, tries.Read]] = []
        for attempt in attempts:
            if found := records.get(_key(attempt.author)):
                found.files_read.extend(file_records.reads_of_try(connection, attempt.ti_id))
                reads += [(found, read) for read in tries.reads_of(connection, attempt.ti_id)]
        notes = tries.notes_read(connection, [read for _, read in reads])
        described = [
            (scope, history.describe(connection, scopes.get(connection, scope), revision))
            for scope, revision in written
            if _key(revision.author) in records
        ]

    # Besides its own DAG's, a run can have used global memory, and memory that was moved since.
    readable = caller.readable_scopes(
        {*(note.scope for note in notes.values()), *dict(described), *(one.scope for one in proposed)}
    )
    visible = {version: note for version, note in notes.items() if note.scope in readable}
    days = context.days_of(visible.values())
    for found, read in reads:
        (found.loaded if read.kind == "load" else found.recalled).append(_given(read, visible, days))
    for scope, details in described:
        if scope in readable:
            records[_key(details.author)].wrote.append(details)
    for key, found in records.items():
        found.proposed.extend(one for one in proposed if _key(one.author) == key and one.scope in readable)
        found.files_written.extend(one for one in files_written if _key(one.author) == key)
        found.files_proposed.extend(one for one in files_proposed if _key(one.author) == key)
    return RunRecord(dag_id, run_id, list(records.values()), len(keys))


def require_run(connection: Connection, dag_id: str, run_id: str) -> None:
    """Accept a run that Airflow has, or one that Airflow has deleted but we have a record of."""
    check_text(run_id, "The run id")
    if not (
        tries.of_run(connection, dag_id, run_id)
        or revisions.by_run(connection, dag_id, run_id)
        or airflow_tables.run_exists(connection, dag_id, run_id)
    ):
        raise NotFound(f"DAG {dag_id!r} has no run {run_id[:250]!r}. Copy the run's id from the Airflow UI.")


def _key(author: Author) -> _TryKey:
    return author.task_id, author.map_index, author.try_number


def _given(read: tries.Read, visible: Mapping[int, NoteVersion], days: Mapping[int, date]) -> Given:
    notes = LoadedNote.all_of(recorded_selection(read, visible), days)
    return Given(read.created_at, read.as_of, notes, read.left_out, len(read.notes) - len(notes))
