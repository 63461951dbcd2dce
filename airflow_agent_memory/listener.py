"""Puts ``agent_memory`` in every task's context, and keeps the task's identity for its callbacks."""

from __future__ import annotations

from typing import Any

from airflow.listeners import hookimpl

from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import current_task, end_task


@hookimpl
def on_task_instance_running(previous_state: Any, task_instance: Any) -> None:
    if (task := current_task()) is None:
        return
    task.context["agent_memory"] = AgentMemoryHook()
    if task_instance.task.on_retry_callback and task_instance.try_number <= task_instance.max_tries:
        # By the time that callback runs, Airflow no longer lets this try write to its state store.
        task.prove()


@hookimpl
def before_stopping(component: Any) -> None:
    # Under dag.test() the process goes on to other tasks and to DAG-level callbacks.
    end_task()
