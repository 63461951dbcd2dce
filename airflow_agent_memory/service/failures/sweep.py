"""
What no task reports, read from Airflow's tables every few seconds: lost tries, retries and people's notes.

A listener cannot do this. Airflow calls none for a process that was killed on its last try, and calls the
scheduler's inside its main transaction. Every step may be repeated, so replicas need not take turns.
"""

from __future__ import annotations

import logging
import re
import threading
import uuid
from collections import defaultdict
from contextlib import AbstractContextManager
from datetime import datetime, timedelta

from airflow_agent_memory import settings, version_compat
from airflow_agent_memory.core.errors import InvalidInput, LimitExceeded
from airflow_agent_memory.core.failures.report import NO_TEXT, signature_key
from airflow_agent_memory.core.failures.signature import signature
from airflow_agent_memory.core.scope import Scope
from airflow_agent_memory.service import background, clock, screening
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.failures import finding, fixing, recording
from airflow_agent_memory.store import airflow_events, database, failed_tries, failures
from airflow_agent_memory.store.airflow_events import InstanceNote, TryEvent
from airflow_agent_memory.store.failed_tries import FailedTry

log = logging.getLogger(__name__)

_EVERY_SECONDS = 5
# A row is visible only after its transaction, and the clocks of Airflow's hosts differ.
_OVERLAP = timedelta(minutes=1)
_ROWS_AT_ONCE = 500
_MAX_AWAITING = 2000
_MAX_CHECKS = 50

_STUCK = "stuck in queued tries exceeded"
_ENDINGS = ("failed", "up_for_retry", _STUCK)
# By the event that the scheduler logs. The first that applies is the cause.
_LOST = {
    "heartbeat timeout": "Worker lost: the heartbeats of the task stopped, so the scheduler failed it.",
    _STUCK: "Worker lost: the task stayed queued and no worker started it, so the scheduler failed it.",
    "state mismatch": "Worker lost: the executor saw the task's process end with no result, as after a kill.",
}
_SILENT = (
    "Worker lost: the task's process ended and reported no error. It was killed, perhaps for lack of "
    "memory, or it could not load its DAG or reach the API server, or its worker lacks track_failures."
)
_SIGNATURE = re.compile(r'"([0-9a-f]{32})"')


def sweeping_in_background() -> AbstractContextManager[None]:
    failure = "Agent memory could not look for failures that no task reported."
    return background.repeating(
        "failures", Sweep().run, every=_EVERY_SECONDS, failure=failure, retry_after=60
    )


class Sweep:
    def __init__(self) -> None:
        self._started = clock.now()
        self._since = self._started - recording.LOOK_BACK
        #: The times of the events that were handled, by id, for as long as a query can return them.
        self._handled: dict[int, datetime] = {}

    def run(self, stop: threading.Event) -> None:
        if not settings.track_failures():
            return
        began = clock.now()
        since = max(self._since, began - recording.LOOK_BACK)
        try:
            self._count_unreported(since, stop)
        finally:
            database.close_airflow_session()
        _settle_retries()
        with database.reading() as connection:
            notes = airflow_events.notes(connection, since, _ROWS_AT_ONCE)
            unchecked = failures.unchecked(connection, _MAX_CHECKS)
        for note in notes:
            _propose(note)
        if unchecked:
            finding.refresh(unchecked)
        self._since = began - _OVERLAP
        self._handled = {one: at for one, at in self._handled.items() if at >= self._since}

    def _count_unreported(self, since: datetime, stop: threading.Event) -> None:
        last_id = 0
        while not stop.is_set():
            with database.reading() as connection:
                events = airflow_events.events(connection, _ENDINGS, since, last_id, _ROWS_AT_ONCE)
            for event in events:
                if event.id not in self._handled:
                    self._count(event)
                    self._handled[event.id] = event.at
            if len(events) < _ROWS_AT_ONCE:
                return
            last_id = events[-1].id

    def _count(self, event: TryEvent) -> None:
        place, shortly_before = event.place, event.at - recording.LOOK_BACK
        with database.reading() as connection:
            known = failed_tries.of_instance(
                connection, place.dag_id, place.run_id, place.task_id, place.map_index
            )
            # An older one is of a run that was deleted, and made again with the same id.
            if any(one.place == place and one.failed_at >= shortly_before for one in known):
                return
            row = airflow_events.failed_row(connection, place)
            names = airflow_events.event_names(connection, place, shortly_before)
        # A try that never started hands its id on to the next, and has no row of its own.
        ti_id = str(row["id"] if row else uuid.uuid5(uuid.NAMESPACE_OID, f"{place} {event.id}"))
        left = _SIGNATURE.fullmatch((row and version_compat.read_task_state(row, signature_key(ti_id))) or "")
        cause = next((text for name, text in _LOST.items() if name in names), None)
        if left:
            recording.record(ti_id, place, event.at, left[1], NO_TEXT, is_reported=False)
        elif cause or event.at >= self._started:  # Before that, tracking may have been off.
            error = cause or _SILENT
            recording.record(ti_id, place, event.at, signature(error), error, is_reported=False)


def _settle_retries() -> None:
    """A task that succeeds makes no call, so whether a retry cured a failure is read from its state."""
    by_task = defaultdict(list)
    with database.reading() as connection:
        for one in failed_tries.awaiting_retry(connection, _MAX_AWAITING):
            by_task[one.place.dag_id, one.place.run_id, one.place.task_id].append(one)
    outcomes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task, waiting in by_task.items():
        with database.reading() as connection:
            latest = airflow_events.latest_tries(connection, *task)
        for one in waiting:
            if outcome := _outcome(one, *latest.get(one.place.map_index, (0, None))):
                outcomes[one.failure_id][outcome].append(one.ti_id)
    for failure_id, tries in outcomes.items():
        with database.writing() as connection:
            if kind := failures.get(connection, failure_id, lock=True):
                failed_tries.settle(connection, tries["no retry"])
                cured = failed_tries.settle(connection, tries["cured"])
                retried = cured + failed_tries.settle(connection, tries["failed again"])
                failures.update(connection, kind.id, retried=kind.retried + retried, cured=kind.cured + cured)


def _outcome(failed: FailedTry, latest_number: int, state: str | None) -> str | None:
    """None while it is still open."""
    later = latest_number - failed.place.try_number
    has_ended = state in ("success", "failed", "skipped", "upstream_failed", "removed")
    if later < 0 or (later == 0 and has_ended):
        return "no retry"
    if later == 1 and state == "success":
        return "cured"
    return "failed again" if later > 1 or (later == 1 and (has_ended or state == "up_for_retry")) else None


def _propose(note: InstanceNote) -> None:
    """Propose a note as the fix of the last failure before it was written."""
    place = note.place
    with database.reading() as connection:
        tries = failed_tries.of_instance(
            connection, place.dag_id, place.run_id, place.task_id, place.map_index
        )
        failed = next((one for one in tries if one.failed_at <= note.written_at), None)
        if failed is None or failed.noted_at == note.written_at:
            return
        kind = failures.get(connection, failed.failure_id)
    if kind and note.text.strip():
        # Flask-AppBuilder's user ids are numbers.
        author = Trusted(f"user {note.user_id}" if note.user_id.isdecimal() else note.user_id)
        try:
            fixing.tie(
                author, kind, Scope(kind.dag_id), screening.mask(note.text), replaces=None, review=True
            )
        except (InvalidInput, LimitExceeded) as error:
            log.warning(
                "A note on task %s.%s was not proposed as a fix. %s", kind.dag_id, kind.task_id, error
            )
    with database.writing() as connection:
        failed_tries.mark_noted(connection, failed.ti_id, note.written_at)
