"""What the plugin does when a DAG processor starts, and when a task starts and ends."""

from __future__ import annotations

import sys
from importlib import import_module
from typing import Any

from airflow.listeners import hookimpl
from airflow.sdk.configuration import conf

from airflow_agent_memory.hooks.holding import apply_held, drop_held
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import current_task, end_task


@hookimpl
def on_starting(component: Any) -> None:
    # The DAG processor imports what DAG files need once, before it forks, but only from packages named
    # "airflow.". Left to each parse, our operator would cost seconds more than the stock one. The
    # component does not know yet what kind of job it is.
    if sys.argv[1:2] == ["dag-processor"] and conf.getboolean("dag_processor", "parsing_pre_import_modules"):
        import_module("airflow_agent_memory.operators.agent")


@hookimpl
def on_task_instance_running(previous_state: Any, task_instance: Any) -> None:
    if (task := current_task()) is None:
        return
    task.context["agent_memory"] = AgentMemoryHook()
    if task_instance.task.on_retry_callback and task_instance.try_number <= task_instance.max_tries:
        # By the time that callback runs, Airflow no longer lets this try write to its state store.
        task.prove()


# Airflow also calls these three where no task is running, such as when a person sets a task's state.


@hookimpl
def on_task_instance_success(previous_state: Any, task_instance: Any) -> None:
    if task := current_task():
        apply_held(task)


@hookimpl
def on_task_instance_failed(previous_state: Any, task_instance: Any, error: Any) -> None:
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
