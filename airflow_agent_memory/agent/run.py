"""The state of one agent run, shared by the capability and its tools."""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.core.options import MemoryOptions
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.tools import REFUSED, is_outage

if TYPE_CHECKING:
    from airflow_agent_memory.agent.learning.learner import Learning
    from airflow_agent_memory.agent.recording import Recording

log = logging.getLogger(__name__)

T = TypeVar("T")

#: How a tool's answer starts when memory could not be reached.
FAILED = "Failed:"


@dataclass
class MemoryRun:
    hook: AgentMemoryHook
    options: MemoryOptions
    #: System prompt text. Nothing that a model or a task wrote belongs here.
    instructions: list[str] = field(default_factory=list)
    #: User message text, put ahead of the first user message of every request.
    preamble: list[str] = field(default_factory=list)
    #: User message text, put after the prompt.
    reminder: str = ""
    #: The tools to offer, by name.
    tools: list[str] = field(default_factory=list)
    #: The tools that the model may no longer call.
    withdrawn: set[str] = field(default_factory=set)
    #: Whether a retry replays this run's steps.
    durable: bool = False
    #: How many writes had each outcome.
    outcomes: Counter[str] = field(default_factory=Counter)
    #: Arguments as the model sent them, by tool call id, name, and the masked text that stands for them.
    unmasked: dict[tuple[str | None, str, str], str] = field(default_factory=dict)
    #: Set if the agent is named.
    recording: Recording | None = None
    #: Set if the ``learn`` option is on.
    learning: Learning | None = None

    async def attempt(self, call: Callable[[], T]) -> T | str:
        """Make a tool's blocking call off the event loop. If it is refused, return the error message."""
        try:
            return await asyncio.to_thread(call)
        except AgentMemoryError as error:
            if not is_outage(error):
                self.outcomes["refused"] += 1
                log.info("Memory: a call was refused (%s).", error.code)
                return f"{REFUSED} {error}"
            if self.options.on_error == "fail":
                raise
            self.outcomes["failed"] += 1
            log.warning("Memory: a call failed, and the run goes on. %s", error)
            return f"{FAILED} memory cannot be reached now. Go on without it."

    def summary(self) -> str:
        counts = ", ".join(f"{count} {outcome}" for outcome, count in self.outcomes.items())
        if self.outcomes.keys() - {"existing", "rejected", "refused", "failed"}:
            return f"Memory: this run's writes: {counts}."
        return f"Memory: this run wrote nothing{f' ({counts})' if counts else ''}."
