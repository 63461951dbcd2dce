"""Counting a failed try in its kind, once however often it is reported."""

from __future__ import annotations

from dataclasses import replace
from datetime import datetime, timedelta

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import NotConfigured
from airflow_agent_memory.core.failures.signature import signature
from airflow_agent_memory.core.notes.note import new_note_id
from airflow_agent_memory.core.text import check_text
from airflow_agent_memory.service import clock, metrics, screening
from airflow_agent_memory.service.callers import Task
from airflow_agent_memory.service.failures import listing
from airflow_agent_memory.service.failures.finding import FixFinder
from airflow_agent_memory.service.health import uses
from airflow_agent_memory.service.upkeep import batches
from airflow_agent_memory.store import airflow_tables, database, failed_tries, failures
from airflow_agent_memory.store.database import Connection
from airflow_agent_memory.store.failed_tries import FailedTry, TryPlace
from airflow_agent_memory.store.failures import FailureKind

MAX_TRIES_PER_DAG = 5000
#: How far back the sweep reads Airflow's audit log. A try is kept for longer, or it would be counted again.
LOOK_BACK = timedelta(hours=1)

_TRIM_EVERY = 50


def report(task: Task, error: str) -> listing.FailureDetails:
    """Record that the calling try failed, and tell it what is known."""
    if not settings.track_failures():
        raise NotConfigured(
            f"The API server does not track failures. Set {settings.track_failures} there too."
        )
    check_text(error, "The error")
    error, who = screening.mask(error), task.author
    assert who.dag_id
    assert who.run_id
    assert who.task_id
    map_index = -1 if who.map_index is None else who.map_index
    place = TryPlace(who.dag_id, who.run_id, who.task_id, map_index, who.try_number or 0)
    kind = record(task.ti_id, place, clock.now(), signature(error), error, is_reported=True)
    [known] = listing.details(FixFinder(task), [kind])
    if kind.has_fix != bool(known.fix):
        with database.writing() as connection:
            failures.update(connection, kind.id, has_fix=bool(known.fix), checked_revision=failures.UNCHECKED)
    if known.fix_note:
        uses.mark([known.fix_note.id])
    return known


def record(
    ti_id: str, place: TryPlace, at: datetime, digest: str, error: str, *, is_reported: bool
) -> FailureKind:
    """
    Count the try in the kind with that signature, unless it is counted already.

    :param is_reported: Whether ``error`` is the try's own. If not, it only stands in where no other is known.
    """
    with database.reading() as connection:
        earlier = failed_tries.get(connection, ti_id)
    if earlier and is_reported:
        _withdraw_unless_same(earlier, digest)
    new = FailureKind(
        id=new_note_id(),
        dag_id=place.dag_id,
        task_id=place.task_id,
        signature=digest,
        error=error,
        first_seen=at,
        last_seen=at,
    )
    with database.writing() as connection:
        kind = failures.lock_or_add(connection, new)
        failed_before = failed_tries.get(connection, ti_id)
        if failed_before is None:
            failed_tries.add(connection, FailedTry(ti_id, kind.id, place, at))
            kind = _counted(connection, kind, at)
        elif failed_before.failure_id != kind.id:
            if not kind.count:
                failures.delete(connection, kind.id)
            return failures.get(connection, failed_before.failure_id) or kind
        if is_reported:
            kind = replace(kind, error=error)
        changed = ("error", "count", "first_seen", "last_seen", "days", "team")
        failures.update(connection, kind.id, **{name: getattr(kind, name) for name in changed})
    if failed_before is None:
        metrics.count("failures")
        if kind.count % _TRIM_EVERY == 1:
            trim(kind)
    return kind


def trim(newest: FailureKind) -> None:
    """Bring its DAG back within the limits. Call it with no lock held."""
    kept_from = clock.now() - 2 * LOOK_BACK
    with database.reading() as connection:
        kinds = failures.surplus(connection, newest.dag_id, settings.max_failure_kinds(), newest.id)
        tries = failed_tries.surplus(connection, newest.dag_id, MAX_TRIES_PER_DAG, kept_from)
    batches.drop(kinds, dry_run=False)
    batches.drop(tries, dry_run=False)


def _counted(connection: Connection, kind: FailureKind, at: datetime) -> FailureKind:
    day = clock.day_of(at).isoformat()
    days = {**kind.days, day: kind.days.get(day, 0) + 1}
    return replace(
        kind,
        count=kind.count + 1,
        first_seen=min(kind.first_seen, at),
        last_seen=max(kind.last_seen, at),
        days=dict(sorted(days.items())[-listing.TREND_DAYS :]),
        team=airflow_tables.dag_teams(connection, [kind.dag_id]).get(kind.dag_id, kind.team),
    )


def _withdraw_unless_same(earlier: FailedTry, digest: str) -> None:
    """The sweep took the try for lost before its report arrived."""
    with database.writing() as connection:
        kind = failures.get(connection, earlier.failure_id, lock=True)
        current = failed_tries.get(connection, earlier.ti_id)
        if not kind or kind.signature == digest or not current or current.failure_id != kind.id:
            return
        failed_tries.delete(connection, earlier.ti_id)
        day = clock.day_of(earlier.failed_at).isoformat()
        days = {one: count - (one == day) for one, count in kind.days.items()}
        failures.update(connection, kind.id, count=kind.count - 1, days=days)
        if kind.count == 1:
            failures.delete(connection, kind.id)
