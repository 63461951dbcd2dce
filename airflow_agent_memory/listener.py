"""Airflow listener hooks, for the start of a DAG processor and the start and end of a task."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from airflow.listeners import hookimpl
from airflow.sdk.configuration import conf

from airflow_agent_memory.hooks import failure_tracking
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import RunningTask, apply_held, current_task, drop_held, end_task
from airflow_agent_memory.operators.ignored_memory import warn_if_ignored

if TYPE_CHECKING:
    import httpx


def _dag_test_transport() -> httpx.BaseTransport:
    from airflow_agent_memory.api.app import in_process_transport  # A real task never imports the routes.

    return in_process_transport()


# Set on import, because templates can use memory before Airflow calls any listener.
RunningTask.dag_test_transport = _dag_test_transport


@hookimpl
def on_starting(component: Any) -> None:
    # The DAG processor pre-imports only "airflow." modules before it forks, so each parse would spend
    # seconds importing our operator. The command line is checked because the job's type is not set yet.
    if sys.argv[1:2] == ["dag-processor"] and conf.getboolean("dag_processor", "parsing_pre_import_modules"):
        import airflow_agent_memory.operators.agent  # noqa: F401
    if type(component).__name__ == "TaskRunnerMarker":  # A task can fail in its templates, before it runs.
        failure_tracking.watch()


@hookimpl
def on_task_instance_running(previous_state: Any, task_instance: Any) -> None:
    if (task := current_task()) is None:
        return
    task.context["agent_memory"] = AgentMemoryHook()
    failure_tracking.watch()
    if task_instance.task.on_retry_callback and task_instance.try_number <= task_instance.max_tries:
        # By the time that callback runs, Airflow no longer lets this try publish its proof.
        task.prove()
    warn_if_ignored(task_instance.task)


# Airflow also calls these three where no task is running, such as when a person sets a task's state.


@hookimpl
def on_task_instance_success(previous_state: Any, task_instance: Any) -> None:
    if task := current_task():
        apply_held(task)


@hookimpl
def on_task_instance_failed(previous_state: Any, task_instance: Any, error: Any) -> None:
    failure_tracking.log_failure(task_instance, error)
    if task := current_task():
        task.run_end_callbacks()
        drop_held(task)


@hookimpl
def on_task_instance_skipped(previous_state: Any, task_instance: Any) -> None:
    if task := current_task():
        drop_held(task)


@hookimpl
def before_stopping(component: Any) -> None:
    # Under dag.test() the process goes on to other tasks and to DAG-level callbacks.
    end_task()
    failure_tracking.stop_watching()
