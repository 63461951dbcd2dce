"""A scope's findings as the route, the pages and ``doctor`` show them, and the counts for the overview."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import clock
from airflow_agent_memory.service.callers import Caller, Trusted
from airflow_agent_memory.service.health import examination, merging
from airflow_agent_memory.service.health.examination import COUNTS_LAST, Examination, Finding, FindingKind
from airflow_agent_memory.service.notes.reading import NoteSummary
from airflow_agent_memory.store import database, health, scopes
from airflow_agent_memory.store.health import Checked

_MAX_NOTES_SHOWN = 50

# What one view of the overview may check: notes count once for each scope that they are compared with.
_MOST_SCOPES_RENEWED, _MOST_NOTES_RENEWED = 5, 3000
MOST_PARTITIONS_SHOWN = 20


@dataclass(frozen=True)
class NoteInFinding(NoteSummary):
    written_at: datetime | None


@dataclass(frozen=True)
class FindingDetails:
    #: It stays the same until its notes change.
    id: str
    kind: FindingKind
    reason: str
    #: Newest first. Some may be in a wider scope.
    notes: list[NoteInFinding]
    #: How many older notes it has besides.
    more_notes: int


@dataclass(frozen=True)
class Health:
    findings: list[FindingDetails]
    total_entries: int
    #: The findings of each kind that are not dismissed.
    counts: dict[str, int]
    dismissed_count: int
    revision: int


def page(
    caller: Caller,
    scope: Scope,
    limit: int,
    offset: int = 0,
    *,
    kind: FindingKind | None = None,
    dismissed: bool = False,
    unproposed: bool = False,
) -> Health:
    """The open findings, the most urgent first, or else the dismissed ones."""
    examined = examination.examine(caller, scope)
    examination.save_counts(examined)
    found = [
        one
        for one in examined.findings
        if kind in (None, one.kind) and (one.id in examined.dismissed) == dismissed
    ]
    if unproposed:
        found = merging.unproposed(examined, found)
    counts = examined.counts()
    shown = [_details(one, examined) for one in found[offset : offset + limit]]
    dismissed_count = len(examined.findings) - sum(counts.values())
    return Health(shown, len(found), counts, dismissed_count, examined.state.revision)


def of_all(
    caller: Trusted, within: Scope | None, limit: int, kind: FindingKind | None
) -> Iterator[tuple[Scope, Health]]:
    """Every scope that has notes, or one scope with its partitions. ``limit`` is for each."""
    with database.reading() as connection:
        states = scopes.all_states(connection, within.owner if within else None)
    for state in states:
        if state.note_count and within in (None, state.scope, state.scope.without_key()):
            yield state.scope, page(caller, state.scope, limit, kind=kind)


def last_counts(caller: Caller, owners: Sequence[Scope]) -> dict[Scope, Checked]:
    """What the last checks found in those scopes and their partitions. A few small ones are checked first."""
    owners = list(caller.readable_scopes(owners))
    _renew_some(owners)
    with database.reading() as connection:
        return health.totals(connection, owners, clock.now() - COUNTS_LAST)


def partitions_with_findings(caller: Caller, scope: Scope) -> dict[Scope, Checked]:
    """One more than a page shows, so that it can tell whether there are more."""
    caller.require("GET", scope)
    if scope.kind != "dag":
        return {}
    _renew_some([scope])
    with database.reading() as connection:
        return health.partitions_with_findings(
            connection, scope, clock.now() - COUNTS_LAST, MOST_PARTITIONS_SHOWN + 1
        )


def _renew_some(owners: Sequence[Scope]) -> None:
    since, notes_left = clock.now() - COUNTS_LAST, _MOST_NOTES_RENEWED
    with database.reading() as connection:
        outdated = health.outdated(connection, owners, since, notes_left, _MOST_SCOPES_RENEWED)
        sizes = [
            sum(s.note_count for s in scopes.get_chain(connection, one.with_wider())) for one in outdated
        ]
    for scope, size in zip(outdated, sizes, strict=True):
        if size <= notes_left:
            notes_left -= size
            # The counts are the same for every viewer, and nothing else of this check is shown.
            examination.save_counts(examination.examine(Trusted("health check"), scope))


def _details(finding: Finding, examined: Examination) -> FindingDetails:
    # A cure changes only the scope's own notes, so one of those is always shown.
    shown = list(finding.notes[:_MAX_NOTES_SHOWN])
    if all(note.scope != examined.state.scope for note in shown):
        shown[-1] = next(note for note in finding.notes if note.scope == examined.state.scope)
    notes = [
        NoteInFinding(
            *(note.scope, note.id, note.text, note.heading, note.pinned, note.expires_at),
            written_at=examined.written.get(note.origin_revision),
        )
        for note in shown
    ]
    return FindingDetails(finding.id, finding.kind, finding.reason, notes, len(finding.notes) - len(notes))
