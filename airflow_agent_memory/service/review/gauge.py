"""The gauge of pending proposals, which lets an alert tell people that review is behind."""

from __future__ import annotations

from contextlib import AbstractContextManager

from airflow_agent_memory.service import metrics
from airflow_agent_memory.service.background import repeating
from airflow_agent_memory.store import database, file_proposals, proposals

_EVERY_SECONDS = 30


def report_pending() -> None:
    with database.reading() as connection:
        total = sum(proposals.pending_counts(connection).values()) + file_proposals.count(
            connection, "pending"
        )
    metrics.gauge("pending_proposals", total)


def reporting_in_background() -> AbstractContextManager[None]:
    """Sent at intervals, not at each change: a gauge that is set only then is missing after a restart."""
    return repeating(
        "gauge",
        lambda stop: report_pending(),
        every=_EVERY_SECONDS,
        delay=5,
        retry_after=20 * _EVERY_SECONDS,
        failure="Pending proposals could not be counted.",
    )
