"""The tries that were given a note, how they ended, and the notes whose runs often ended badly."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from airflow_agent_memory.core.errors import NotFound
from airflow_agent_memory.core.health.coincidence import LEAST_BAD_RUNS, Coincidence, EndedTask, coincidences
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN, NoteVersion
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.store import database, entries, given, outcomes, packed_notes, scopes
from airflow_agent_memory.store.outcomes import TryOutcome
from airflow_agent_memory.store.scopes import ScopeState
from airflow_agent_memory.store.tries import Try

#: How many of the latest tries are searched for one note, and how many are weighed for suspects.
TRIES_SEARCHED, _TRIES_WEIGHED = 10_000, 2000

_BAD = ("failed", "rejected")


@dataclass(frozen=True)
class TryGivenNote:
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    map_index: int | None
    try_number: int | None
    outcome: TryOutcome
    given_at: datetime
    #: Null for a load that an earlier release recorded.
    reason: Literal["pinned", "matched", "filler", "recalled"] | None
    #: Whether it was given an earlier text of the note.
    earlier_text: bool


@dataclass(frozen=True)
class NoteRuns:
    #: The note's last text.
    text: str
    runs: list[TryGivenNote]
    total_entries: int
    #: How many of all its tries had each outcome.
    outcomes: dict[TryOutcome, int]
    #: If set, tries that began before this time were not searched.
    searched_from: datetime | None


@dataclass(frozen=True)
class Suspicion:
    dag_id: str
    task_id: str
    counts: Coincidence


def of_note(caller: Caller, scope: Scope, note_id: str, limit: int, offset: int = 0) -> NoteRuns:
    """Newest first, from the DAGs that the caller may read. The note may be a forgotten one."""
    caller.require("GET", scope)
    with database.reading() as connection:
        state = scopes.get(connection, scope)
        is_id = re.fullmatch(NOTE_ID_PATTERN, note_id)
        versions = {
            one.version: one for one in entries.versions_of(connection, state, [note_id] if is_id else [])
        }
        if not versions:
            raise NotFound(f"No note with that id is in {scope} or in its history. List its notes for ids.")
        attempts = given.latest_tries(connection, scope.dag_id, TRIES_SEARCHED)
        searched_from = (
            attempts[-1].created_at if given.has_older(connection, scope.dag_id, TRIES_SEARCHED) else None
        )
        if scope.dag_id:
            # Another DAG can have read it: one that triages, or this one before it was renamed.
            attempts += given.latest_tries(connection, None, _TRIES_WEIGHED)
    by_id = {attempt.ti_id: attempt for attempt in _readable(caller, attempts)}
    last = versions[max(versions)]
    found: dict[str, tuple[given.PackedRead, int]] = {}
    with database.reading() as connection:
        for read in given.reads_of(connection, by_id):
            if read.ti_id not in found and (held := versions.keys() & packed_notes.versions(read.notes)):
                found[read.ti_id] = read, max(held)
        ended = outcomes.of_tries(connection, found)
    runs = []
    for read, version in sorted(found.values(), key=lambda one: one[0].created_at)[::-1][offset:][:limit]:
        in_read, reasons, _ = packed_notes.unpack(read.notes)
        reason = dict(zip(in_read, reasons, strict=False)).get(version)
        who = by_id[read.ti_id].author
        runs.append(
            TryGivenNote(
                *(who.dag_id, who.run_id, who.task_id, who.map_index, who.try_number),
                outcome=ended[read.ti_id],
                given_at=read.created_at,
                reason="recalled" if read.kind == "recall" else reason,
                earlier_text=versions[version].text != last.text,
            )
        )
    return NoteRuns(last.text, runs, len(found), dict(Counter(ended.values())), searched_from)


def suspicions(
    caller: Caller, state: ScopeState, notes: Mapping[str, NoteVersion]
) -> tuple[list[Suspicion], bool]:
    """For the notes' present texts. Also returns whether the caller may read all the runs in question."""
    with database.reading() as connection:
        attempts = given.latest_tries(connection, state.scope.dag_id, _TRIES_WEIGHED)
    readable = _readable(caller, attempts)
    # A retry that succeeds makes its task instance a success, so only the last try counts.
    last_tries = {
        (one.author.dag_id, one.author.task_id, one.author.run_id, one.author.map_index): one
        for one in reversed(readable)
    }
    with database.reading() as connection:
        ended = outcomes.of_tries(connection, (one.ti_id for one in last_tries.values()))
    by_task = defaultdict(list)
    for attempt in last_tries.values():
        if ended[attempt.ti_id] in ("success", *_BAD):
            by_task[str(attempt.author.dag_id), str(attempt.author.task_id)].append(attempt)
    found = [
        Suspicion(*task, counts)
        for task, of_task in sorted(by_task.items())
        if sum(ended[one.ti_id] in _BAD for one in of_task) >= LEAST_BAD_RUNS
        for counts in coincidences(list(_ended_tasks(state, notes, of_task, ended)))
    ]
    return found, len(readable) == len(attempts)


def _ended_tasks(
    state: ScopeState,
    notes: Mapping[str, NoteVersion],
    attempts: Sequence[Try],
    ended: Mapping[str, TryOutcome],
) -> Iterator[EndedTask]:
    versions: dict[str, set[int]] = defaultdict(set)
    with database.reading() as connection:
        for read in given.reads_of(connection, (one.ti_id for one in attempts)):
            versions[read.ti_id].update(packed_notes.versions(read.notes))
        wordings = given.wordings(connection, state, set().union(*versions.values()))
    present = {
        version: note_id
        for version, (note_id, origin) in wordings.items()
        if note_id in notes and notes[note_id].origin_revision == origin
    }
    for attempt in attempts:
        note_ids = {present[version] for version in versions[attempt.ti_id] if version in present}
        yield EndedTask(str(attempt.author.run_id), ended[attempt.ti_id] in _BAD, sorted(note_ids))


def _readable(caller: Caller, attempts: Sequence[Try]) -> list[Try]:
    dag_ids = caller.readable_dags({one.author.dag_id for one in attempts if one.author.dag_id})
    return [one for one in attempts if one.author.dag_id in dag_ids]
