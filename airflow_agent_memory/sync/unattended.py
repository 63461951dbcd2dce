"""Syncing at an interval, in the API server."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from airflow_agent_memory import settings
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured
from airflow_agent_memory.service.background import in_background
from airflow_agent_memory.service.callers import Trusted
from airflow_agent_memory.service.sync import Lease
from airflow_agent_memory.sync import actions, publishing

log = logging.getLogger(__name__)

_MOST_PAUSE_SECONDS = 10


@contextmanager
def syncing_in_background() -> Iterator[None]:
    """Pull and publish at the configured interval, if there is one, while the block runs."""
    try:
        interval = settings.git_sync_interval()
    except NotConfigured as error:  # It must not keep Airflow's API server from starting.
        log.warning("Memory is not synced with Git unattended. %s", error)
        interval = 0
    if not interval:
        yield
        return
    with in_background("sync", lambda stop: _keep_up(interval, stop)):
        yield


def _keep_up(interval: int, stop: threading.Event) -> None:
    caller = Trusted("git-sync")
    while not stop.is_set():
        try:
            lease = Lease(caller, "unattended")
            if lease.take_if_due(timedelta(seconds=interval)):
                result = actions.run_under(lease, caller, lambda session: publishing.publish(session, None))
                log.log(logging.INFO if result.files else logging.DEBUG, "Git sync: %s", result.message)
        except Exception as error:
            log.warning("Git sync failed. %s", error, exc_info=not isinstance(error, AgentMemoryError))
        stop.wait(min(interval, _MOST_PAUSE_SECONDS))
