"""Template macros, available as ``macros.agent_memory``."""

from __future__ import annotations

from datetime import datetime

from airflow_agent_memory.core.options import MemoryOptions
from airflow_agent_memory.hooks.memory import AgentMemoryHook


def load(query: str | None = None, **options: str | int | datetime | None) -> str:
    """
    The block of notes for a prompt.

    :param query: What the notes should be relevant to, if they do not all fit.
    :param options: ``key``, ``budget``, ``as_of`` and ``filler``, as in the operator's ``memory``.
    """
    parsed = MemoryOptions.parse(options, only=("key", "budget", "as_of", "filler"))
    hook = AgentMemoryHook(key=parsed.key)
    return str(hook.load(query, budget=parsed.budget, as_of=parsed.as_of, filler=parsed.filler))
