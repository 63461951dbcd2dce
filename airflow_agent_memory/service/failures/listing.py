"""Reading known failures: of a DAG, of all DAGs, of a task instance, or by the text of an error."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from airflow_agent_memory.core.errors import InvalidInput, NotFound
from airflow_agent_memory.core.failures.signature import essence, headline, signature
from airflow_agent_memory.core.notes.note import NOTE_ID_PATTERN
from airflow_agent_memory.service import clock, screening
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.service.failures import access
from airflow_agent_memory.service.failures.finding import Fix, FixFinder
from airflow_agent_memory.service.shapes import InScope
from airflow_agent_memory.store import database, failed_tries, failures, fixes
from airflow_agent_memory.store.failures import FailureKind, KindFilter
from airflow_agent_memory.store.failures import Order as Order

TREND_DAYS = 14
#: Each kind on a page costs a search for its fix.
_MAX_LISTED = 1000

_MAX_LOOKED_UP = 20
_MAX_COMPARED = 200
_MAX_PASTED = 20_000


@dataclass(frozen=True)
class ProposedFix(InScope):
    """A fix that waits for review. ``id`` is the proposal's."""

    id: str
    text: str


@dataclass(frozen=True)
class LatestTry:
    run_id: str
    map_index: int
    try_number: int


@dataclass(frozen=True)
class FailureDetails:
    """A kind of failure of one task."""

    id: str
    dag_id: str
    task_id: str
    #: The latest error, masked, with its causes and the end of a process's output.
    error: str
    #: The line of it that says most.
    headline: str
    count: int
    first_seen: datetime
    last_seen: datetime
    #: The count on each of the last 14 days, today last.
    trend: list[int]
    #: How many of the tries were followed by a retry that ended, and how many of those succeeded.
    retried: int
    cured: int
    fix: str | None
    fix_note: Fix | None
    proposed_fixes: list[ProposedFix]
    latest_try: LatestTry | None


@dataclass(frozen=True)
class FailurePage:
    failures: list[FailureDetails]
    total_entries: int


@dataclass(frozen=True)
class ErrorLookup:
    """What is known of an error. A note can match an error that no task has had."""

    failures: list[FailureDetails]
    fix: str | None
    fix_note: Fix | None


def page(
    caller: Caller,
    dag_id: str | None = None,
    limit: int = 100,
    offset: int = 0,
    *,
    order: Order = "count",
    unfixed: bool = False,
    unproposed: bool = False,
    new_since: datetime | None = None,
) -> FailurePage:
    """The kinds of one DAG, or of all that the caller may read. By count, those with no fix come first."""
    wanted = KindFilter(access.readable_dags(caller, dag_id), unfixed, unproposed, new_since)
    with database.reading() as connection:
        kinds = failures.page(connection, wanted, order, min(limit, _MAX_LISTED), offset)
        total = failures.total(connection, wanted)
    # The stored `has_fix` can be a few seconds behind the notes.
    found = [one for one in details(FixFinder(caller), kinds) if not (unfixed and one.fix)]
    if order == "count":
        found.sort(key=lambda one: (one.fix is not None, -one.count))
    return FailurePage(found, total - (len(kinds) - len(found)))


def unfixed_counts(caller: Caller, dag_id: str | None = None) -> dict[str, int]:
    """How many kinds have no fix, in each DAG whose failures the caller may read, or only in that one."""
    with database.reading() as connection:
        counts = failures.unfixed_counts(connection, dag_id)
    if not counts or dag_id is not None:
        return counts if dag_id and counts and access.may_read(caller, dag_id) else {}
    readable = access.readable_dags(caller)
    return {one: count for one, count in counts.items() if one in readable}


def of_instance(
    caller: Caller, dag_id: str, run_id: str, task_id: str, map_index: int
) -> list[tuple[FailureDetails, list[int]]]:
    """Each kind that a task instance failed with, and in which tries. Empty if the caller may not know."""
    with database.reading() as connection:
        numbers: dict[str, list[int]] = {}
        for one in failed_tries.of_instance(connection, dag_id, run_id, task_id, map_index):
            numbers.setdefault(one.failure_id, []).insert(0, one.place.try_number)
        kinds = list(filter(None, (failures.get(connection, one) for one in list(numbers)[:_MAX_LOOKED_UP])))
    if not kinds or not access.may_read(caller, dag_id):
        return []
    return [(one, numbers[one.id]) for one in details(FixFinder(caller), kinds)]


def look_up(caller: Caller, error: str, dag_id: str | None = None) -> ErrorLookup:
    """The kinds that an error or a pasted traceback is, among those that the caller may read, and its fix."""
    error = screening.mask(error[-_MAX_PASTED:])
    if not (lines := essence(error)):
        raise InvalidInput("The error is empty. Give its message, or the whole traceback.")
    dag_ids, digest = access.readable_dags(caller, dag_id), signature(error)
    with database.reading() as connection:
        kinds = failures.with_signature(connection, digest, dag_ids, _MAX_LOOKED_UP)
        recent = [] if kinds else failures.page(connection, KindFilter(dag_ids), "recent", _MAX_COMPARED, 0)
    # People paste one line of an error, or a log with more in it.
    kinds += [
        one for one in recent if (theirs := essence(one.error)) and (lines <= theirs or theirs <= lines)
    ]
    finder = FixFinder(caller)
    found = details(finder, kinds[:_MAX_LOOKED_UP])
    # A line that several kinds share, such as an exit code, does not say which fix is meant.
    is_one_error = len({kind.signature for kind in kinds}) == 1
    fix = next((one.fix_note for one in found if one.fix_note and is_one_error), None)
    fix = fix or finder.of_error(dag_id, error, digest)
    return ErrorLookup(found, fix.text if fix else None, fix)


def require_kind(caller: Caller, dag_id: str, failure_id: str) -> FailureKind:
    access.require(caller, dag_id)
    with database.reading() as connection:
        kind = failures.get(connection, failure_id) if re.fullmatch(NOTE_ID_PATTERN, failure_id) else None
    if kind is None or kind.dag_id != dag_id:
        raise NotFound(f"DAG {dag_id!r} has no failure with that id. List its failures to see their ids.")
    return kind


def details(finder: FixFinder, kinds: Sequence[FailureKind]) -> list[FailureDetails]:
    with database.reading() as connection:
        proposed = fixes.pending_proposals(connection, [kind.id for kind in kinds])
        latest = {
            one.failure_id: LatestTry(one.place.run_id, one.place.map_index, one.place.try_number)
            for kind in kinds
            for one in failed_tries.of_kind(connection, kind.id, limit=1)
        }
    today = clock.day_of(clock.now())
    days = [(today - timedelta(days=ago)).isoformat() for ago in reversed(range(TREND_DAYS))]
    return [
        FailureDetails(
            id=kind.id,
            dag_id=kind.dag_id,
            task_id=kind.task_id,
            error=kind.error,
            headline=headline(kind.error),
            count=kind.count,
            first_seen=kind.first_seen,
            last_seen=kind.last_seen,
            trend=[kind.days.get(day, 0) for day in days],
            retried=kind.retried,
            cured=kind.cured,
            fix=fix.text if fix else None,
            fix_note=fix,
            proposed_fixes=[
                ProposedFix(one.scope, one.id, one.text)
                for one in proposed.get(kind.id, ())
                if finder.may_read(one.scope)
            ],
            latest_try=latest.get(kind.id),
        )
        for kind, fix in zip(kinds, map(finder.of_kind, kinds), strict=True)
    ]
