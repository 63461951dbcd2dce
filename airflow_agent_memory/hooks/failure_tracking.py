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
from typing import Any, TypeVar

from airflow.sdk.execution_time.context import set_current_context

from airflow_agent_memory import settings, version_compat
from airflow_agent_memory.core.errors import AgentMemoryError, Unavailable
from airflow_agent_memory.core.templates import unescape_templates
from airflow_agent_memory.hooks.failure_results import KnownFailure
from airflow_agent_memory.hooks.output_tail import OutputTail
from airflow_agent_memory.hooks.results import from_json
from airflow_agent_memory.hooks.task import RunningTask, current_task

log = logging.getLogger(__name__)

# With the time to mask the error, these hold a failing task up for less than 2 seconds.
_PROBE_SECONDS = 0.25
_WAIT_SECONDS = 1.4

T = TypeVar("T")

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
    """For callbacks, which run before the listener. None if nothing failed, or memory did not answer."""
    with _logging_errors():
        task = current_task()
        if task and settings.track_failures() and (task in _reports or task.context.get("exception")):
            return _result(_report(task, task.context.get("exception")))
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
            log.warning("Memory did not answer within %s s, so the known fix is not shown.", _WAIT_SECONDS)
        elif problem := report.exception():
            log.warning("Memory could not look this failure up. %s", problem)
        else:
            log.info("Memory: %s", unescape_templates(str(report.result())))  # People copy commands from it.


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
        try:
            _reports[task] = _send(task, error)
        except Exception as problem:
            _reports[task] = Future()
            _reports[task].set_exception(problem)
    return _reports[task]


def _send(task: RunningTask, error: BaseException | str | None) -> Future[KnownFailure]:
    from airflow_agent_memory.core.failures.report import describe, signature_key
    from airflow_agent_memory.core.failures.signature import signature
    from airflow_agent_memory.hooks.client import airflow_is_down
    from airflow_agent_memory.hooks.masker import mask_as_in_log

    text, has_server = describe(error, _tail.messages(), mask_as_in_log), task.transport is None
    # A write to the task's state cannot be given up: the task would wait for all of Airflow's retries.
    if has_server and _result(_within(_PROBE_SECONDS, airflow_is_down)):
        raise Unavailable("Airflow's API server is down.")
    if version_compat.HAS_TASK_STATE_STORE:
        # If memory is too busy to take the report, the server still counts the try in the right kind.
        with _logging_errors():
            task.context["task_state_store"].set(signature_key(str(task.instance.id)), signature(text))

    def report() -> KnownFailure:
        return from_json(KnownFailure, task.client.call("POST", "failures", "report", body={"error": text}))

    # Under dag.test() there is no server to be out, and the routes take seconds to import.
    return _within(_WAIT_SECONDS if has_server else None, report)


def _result(work: Future[T]) -> T | None:
    return work.result() if work.done() and not work.exception() else None


def _within(seconds: float | None, work: Callable[[], T]) -> Future[T]:
    """Time-outs do not bound name lookups or the client's retries. A thread that is left behind does."""
    result: Future[T] = Future()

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
