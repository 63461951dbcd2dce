"""Puts ``agent_memory`` in every task's context, and keeps the task's identity for its callbacks."""

from __future__ import annotations

from typing import Any

from airflow.listeners import hookimpl

from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import current_task, end_task


@hookimpl
def on_task_instance_running(previous_state: Any, task_instance: Any) -> None:
    if (task := current_task()) is not None:
        task.context["agent_memory"] = AgentMemoryHook()


@hookimpl
def before_stopping(component: Any) -> None:
    # Under dag.test() the process goes on to other tasks and to DAG-level callbacks.
    end_task()
