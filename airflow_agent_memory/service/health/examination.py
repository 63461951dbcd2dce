"""Works out all the findings of a scope. Only their counts are stored."""

from __future__ import annotations

import hashlib
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal, get_args

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import Unavailable
from airflow_agent_memory.core.health.grouping import Group, find_groups
from airflow_agent_memory.core.notes.note import HEADING, NoteVersion
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock, shared
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.health import note_runs
from airflow_agent_memory.store import database, entries, health, last_reads, revisions, scopes
from airflow_agent_memory.store.scopes import ScopeState

#: The most urgent first.
FindingKind = Literal["conflict", "suspect", "duplicate", "unused"]
KINDS: tuple[FindingKind, ...] = get_args(FindingKind)

#: Runs and the calendar change a scope's health too, so stored counts are renewed after this long.
COUNTS_LAST = timedelta(days=1)

_CAUSES = {
    "negation": "one denies what another says",
    "order": "they give another order",
    "plain": "they differ in the name",
}
_CACHED_FROM_NOTES, _MOST_CACHED = 1000, 8
_cached_groups: OrderedDict[tuple[object, ...], list[Group]] = OrderedDict()
_cache_lock = threading.Lock()
# Comparing holds Python's lock, so two at once would finish no sooner and take twice the memory.
_comparing = threading.Lock()
_WAIT_SECONDS = 20


@dataclass(frozen=True, slots=True)
class Finding:
    #: It stays the same until one of the notes is reworded, or a note joins or leaves.
    id: str
    kind: FindingKind
    reason: str
    #: Newest first.
    notes: Sequence[NoteVersion]


@dataclass(frozen=True)
class Examination:
    state: ScopeState
    #: In the order of ``KINDS``, dismissed ones included.
    findings: list[Finding]
    dismissed: set[str]
    #: When each revision that wrote one of the notes was made.
    written: Mapping[int, datetime]
    #: False if the caller may not read a wider scope, or the runs of some DAG.
    is_complete: bool

    def counts(self) -> dict[str, int]:
        found = Counter(one.kind for one in self.findings if one.id not in self.dismissed)
        return {kind: found[kind] for kind in KINDS}


def examine(caller: Caller, scope: Scope) -> Examination:
    caller.require("GET", scope)
    everything, now = compared_with(scope), clock.now()
    chain = [one for one in everything if caller.may("GET", one)]
    with database.reading() as connection:
        *wider_states, state = scopes.get_chain(connection, chain)
        if not state.note_count:
            return Examination(state, [], set(), {}, is_complete=False)
        notes = _live(entries.notes_at(connection, state, state.revision), now)
        own_count = len(notes)
        for wider in reversed(wider_states):
            notes += _live(entries.notes_at(connection, wider, wider.revision), now)
        dismissed = {one.finding_id for one in health.dismissals(connection, state)}
    groups = _groups(notes, own_count)
    own = {note.id: note for note in notes[:own_count]}
    grouped = (notes[place] for group in groups for place in group.members)
    with database.reading() as connection:
        written = revisions.times(connection, {note.origin_revision for note in (*own.values(), *grouped)})
    suspicions, sees_all_runs = note_runs.suspicions(caller, state, own)

    def finding(kind: FindingKind, reason: str, members: Sequence[NoteVersion]) -> Finding:
        newest_first = sorted(members, key=lambda note: (-note.origin_revision, -note.position))
        return Finding(_finding_id(kind, members, written), kind, reason, newest_first)

    findings = []
    for group in sorted(groups, key=lambda group: (-len(group.members), group.members[0])):
        members = [notes[place] for place in group.members]
        findings.append(finding(group.relation.kind, _reason_of(group, members, scope), members))
    for suspicion in suspicions:
        suspects = [own[note_id] for note_id in suspicion.counts.note_ids]
        findings.append(finding("suspect", _reason_to_suspect(suspicion), suspects))
    findings += (finding("unused", reason, [note]) for note, reason in _unused(own, written, now))
    # Two tasks may suspect the same notes.
    unique = sorted({one.id: one for one in findings}.values(), key=lambda one: KINDS.index(one.kind))
    is_complete = sees_all_runs and chain == everything
    return Examination(state, unique, dismissed, written, is_complete)


def compared_with(scope: Scope) -> list[Scope]:
    """The wider scopes, with the shared memories that admit its DAG, and then the scope itself."""
    admitting = shared.admitting(scope.dag_id) if scope.dag_id else []
    return list(scope.with_wider([str(one.shared) for one in admitting]))


def save_counts(examined: Examination) -> None:
    """Keep the counts for the overview. They can be worked out again, so a busy scope is no error."""
    if not examined.is_complete:
        return
    counts, now = examined.counts(), clock.now()
    with database.reading() as connection:
        if health.has_check(connection, examined.state, counts, now - COUNTS_LAST):
            return
    with suppress(Unavailable), database.writing() as connection:
        if scopes.lock_again(connection, examined.state):
            health.save_check(connection, examined.state, counts, now)


def _live(notes: Sequence[NoteVersion], now: datetime) -> list[NoteVersion]:
    return [note for note in notes if note.marker != HEADING and not note.is_expired(now)]


def _groups(notes: Sequence[NoteVersion], own_count: int) -> list[Group]:
    """Cached for a large scope, so that paging through its findings does not compare it again."""
    language = settings.language()
    if len(notes) < _CACHED_FROM_NOTES:
        return find_groups(notes, own_count, language)
    content = hash(tuple(hash((note.version, note.text, note.heading)) for note in notes))
    key = (notes[0].scope, own_count, language, content)
    with _cache_lock:
        if key in _cached_groups:
            return _cached_groups[key]
    if not _comparing.acquire(timeout=_WAIT_SECONDS):
        raise Unavailable("The health of a large memory is still being checked. Try again.")
    try:
        if (groups := _cached_groups.get(key)) is None:
            groups = find_groups(notes, own_count, language)
        with _cache_lock:
            _cached_groups[key] = groups
            if len(_cached_groups) > _MOST_CACHED:
                _cached_groups.popitem(last=False)
    finally:
        _comparing.release()
    return groups


def _finding_id(kind: str, notes: Sequence[NoteVersion], written: Mapping[int, datetime]) -> str:
    """From ids and times, which an export keeps and which say nothing of the text. Dismissals store it."""
    times = (written.get(note.origin_revision) for note in notes)
    parts = sorted(f"{note.id} {at and at.timestamp()}" for note, at in zip(notes, times, strict=True))
    return hashlib.blake2b(" ".join([kind, *parts]).encode(), digest_size=8).hexdigest()


def _reason_of(group: Group, notes: Sequence[NoteVersion], scope: Scope) -> str:
    cause = group.relation.cause
    if group.relation.kind == "duplicate":
        reason = f"{len(notes):,} notes say the same."
    else:
        reason = (
            f"{len(notes):,} notes have one subject, but {_CAUSES.get(cause, f'they differ in the {cause}')}."
        )
    wider = Counter(note.scope for note in notes if note.scope != scope)
    return reason + "".join(
        f" {count:,} {'is' if count == 1 else 'are'} in {one}." for one, count in wider.items()
    )


def _reason_to_suspect(suspicion: note_runs.Suspicion) -> str:
    counts = suspicion.counts
    return (
        f"{counts.given_bad:,} of {counts.given:,} runs of {suspicion.dag_id}.{suspicion.task_id} "
        f"that were given {'this note' if len(counts.note_ids) == 1 else 'these notes'} "
        "failed or were rejected, against "
        f"{counts.others_bad:,} of its {counts.others:,} other runs. That is a coincidence to look into, not "
        "a cause."
    )


def _unused(
    notes: Mapping[str, NoteVersion], written: Mapping[int, datetime], now: datetime
) -> Iterator[tuple[NoteVersion, str]]:
    """A pinned note is in every prompt because someone chose so."""
    if not (days := settings.unused_after_days()):
        return
    since = clock.days_ago(days)
    old = [
        note for note in notes.values() if not note.pinned and written.get(note.origin_revision, now) < since
    ]
    with database.reading() as connection:
        used = last_reads.uses.times(connection, (note.id for note in old))
    for note in old:
        if note.id not in used:
            age = (now - written[note.origin_revision]).days
            yield note, f"No prompt or recall has matched it in the {age:,} days since it was written."
        elif used[note.id] < since:
            yield note, f"No prompt or recall has matched it for {(now - used[note.id]).days:,} days."
