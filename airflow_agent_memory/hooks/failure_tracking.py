"""
In a task with ``track_failures`` on: reports a failed try once, and logs what is known of its error.

Nothing here may change how the task ends, so every error is only logged.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

from airflow.sdk.execution_time.context import set_current_context

from airflow_agent_memory import settings, version_compat
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.hooks.failure_results import KnownFailure
from airflow_agent_memory.hooks.output_tail import OutputTail
from airflow_agent_memory.hooks.results import from_json
from airflow_agent_memory.hooks.task import RunningTask, current_task

log = logging.getLogger(__name__)

#: With the time to mask the error, a failing task is held up for less than 2 seconds.
WAIT_SECONDS = 1.6

_tail = OutputTail()
_reports: dict[RunningTask, Future[KnownFailure]] = {}


def watch() -> None:
    """Get ready for a failure. This calls no server, and may be repeated."""
    with _logging_errors():
        if settings.track_failures():
            _tail.start()
            version_compat.before_retry_is_decided(_report_before_retry)


def stop_watching() -> None:
    _tail.stop()
    _reports.clear()


def known_failure() -> KnownFailure | None:
    """For callbacks, which run before the listener. None if the try has not failed, or memory did not answer."""
    with _logging_errors():
        task = current_task()
        if task and settings.track_failures() and (task in _reports or task.context.get("exception")):
            report = _report(task, task.context.get("exception"))
            return report.result() if report.done() and not report.exception() else None
    return None


def log_failure(instance: Any, error: BaseException | str | None) -> None:
    """For the listener. The scheduler and the API server call that too, with a row of their database."""
    with _logging_errors():
        if not settings.track_failures() or not hasattr(instance, "_ti_context_from_server"):
            return
        report = _report(_task_of(instance), error)
        if version_compat.FOLDS_END_OF_LOG:
            log.info("::endgroup::")
        if not report.done():
            log.warning("Memory did not answer within %s s, so the known fix is not shown.", WAIT_SECONDS)
        elif problem := report.exception():
            log.warning("Memory could not look this failure up. %s", problem)
        else:
            log.info("Memory: %s", report.result())


def _report_before_retry(instance: Any, error: BaseException | None) -> None:
    with _logging_errors():
        if settings.track_failures():
            _report(_task_of(instance), error)


def _task_of(instance: Any) -> RunningTask:
    """A task whose templates failed never reached the listener, and so is not the current one yet."""
    with set_current_context(instance.get_template_context()):
        task = current_task()
    assert task is not None
    return task


def _report(task: RunningTask, error: BaseException | str | None) -> Future[KnownFailure]:
    """Only the first call sends the report and waits for it."""
    if task not in _reports:
        from airflow_agent_memory.core.failures.report import describe
        from airflow_agent_memory.hooks.masker import mask

        text = describe(error, _tail.messages(), mask)
        # Under dag.test() there is no server to be out, and the routes take seconds to import.
        seconds = WAIT_SECONDS if task.transport is None else None
        _reports[task] = _within(seconds, lambda: _send(task, text))
    return _reports[task]


def _send(task: RunningTask, text: str) -> KnownFailure:
    from airflow_agent_memory.core.failures.report import signature_key
    from airflow_agent_memory.core.failures.signature import signature

    if version_compat.HAS_TASK_STATE_STORE:
        # If memory is too busy to take the report, the server still counts the try in the right kind.
        task.context["task_state_store"].set(signature_key(str(task.instance.id)), signature(text))
    return from_json(KnownFailure, task.client.call("POST", "failures", "report", body={"error": text}))


def _within(seconds: float | None, work: Callable[[], KnownFailure]) -> Future[KnownFailure]:
    """Time-outs do not bound name lookups or Airflow's own retries. A thread that is left behind does."""
    result: Future[KnownFailure] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    thread = threading.Thread(target=run, name="agent-memory-failure", daemon=True)
    thread.start()
    thread.join(seconds)
    return result


@contextmanager
def _logging_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        is_ours = isinstance(error, AgentMemoryError)
        log.warning("Memory could not track this task's failures. %s", error, exc_info=not is_ours)
