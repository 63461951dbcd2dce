"""Template macros, available as ``macros.agent_memory``."""

from __future__ import annotations

from datetime import datetime

from airflow_agent_memory.core.errors import NotConfigured
from airflow_agent_memory.core.options import MemoryOptions
from airflow_agent_memory.hooks.failure_results import KnownFailure, NoKnownFailure
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import RunningTask, current_task


def load(query: str | None = None, **options: str | int | datetime | list[str] | None) -> str:
    """
    The block of notes for a prompt.

    :param query: What the notes should be relevant to, if they do not all fit.
    :param options: ``key``, ``shared``, ``budget``, ``as_of`` and ``filler``, as in the operator's memory.
    """
    parsed = MemoryOptions.parse(options, only=("key", "budget", "as_of", "filler", "shared"))
    hook = AgentMemoryHook(key=parsed.key, shared=parsed.shared)
    return str(hook.load(query, budget=parsed.budget, as_of=parsed.as_of, filler=parsed.filler))


def known_failure() -> KnownFailure | NoKnownFailure:
    """In a failed task's notifier: how often its error was seen, and the fix. Empty if nothing is known."""
    return AgentMemoryHook().known_failure() or NoKnownFailure()


def url() -> str:
    """The URL of the memory of this task's DAG, to which routes such as ``/notes`` are added."""
    return _task().scope_url()


def token() -> str:
    """A bearer token with this try's rights and lifetime. Logs and rendered fields mask it."""
    return _task().token()


def _task() -> RunningTask:
    if (task := current_task()) is None:
        raise NotConfigured(
            "macros.agent_memory.url() and token() work only in a running task. In a test, use dag.test()."
        )
    return task
