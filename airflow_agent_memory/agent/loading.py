"""Loads a run's notes, so that a run which is retried or resumed gets the block that it had before."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelRequest, TextContent, UserPromptPart

from airflow_agent_memory.agent.closest_note import reminder
from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.hooks.results import LoadedMemory
from airflow_agent_memory.hooks.task import RunningTask

_STATE_KEY = "agent_memory.load"


class _Load(Protocol):
    @property
    def id(self) -> int | None: ...


Loaded = TypeVar("Loaded", bound=_Load)


def load_block(run: MemoryRun, ctx: RunContext[Any], task: RunningTask | None) -> str:
    options = run.options

    def load(replay: int | None) -> LoadedMemory:
        return run.hook._load(_request_text(ctx), options.budget, options.as_of, replay)

    loaded = load_stably(ctx, task, _STATE_KEY, repr((run.hook.scope, options.budget, options.as_of)), load)
    if options.tools:
        return loaded.block
    run.reminder = reminder([note.text for note in loaded.notes], _request_text(ctx))
    return f"{loaded.block}\n\nRequest:" if run.reminder else loaded.block


def load_stably(
    ctx: RunContext[Any],
    task: RunningTask | None,
    state_key: str,
    asked: str,
    load: Callable[[int | None], Loaded],
) -> Loaded:
    """Call ``load`` with the id of the load to replay, if this run continues one that asked the same."""
    earlier = None if task is None else _earlier_load(ctx, task, state_key, asked)
    loaded = load(earlier)
    if task is not None and loaded.id != earlier:
        record = {"load": loaded.id, "asked": asked, "run": ctx.run_id, "try": str(task.instance.id)}
        task.context["task_state_store"].set(state_key, record)
    return loaded


def _earlier_load(ctx: RunContext[Any], task: RunningTask, state_key: str, asked: str) -> int | None:
    if task.instance.try_number == 1 and not ctx.messages:
        return None
    record = task.context["task_state_store"].get(state_key)
    if not record or record["asked"] != asked:
        return None
    # A durable run keeps its id for as long as there are steps to replay: over retries, not past a success.
    is_durable_retry = record["run"] == ctx.run_id
    # After a tool approval or a reviewer's feedback, a new run goes on from the messages of the first.
    is_resumed = record["try"] == str(task.instance.id) and any(
        message.run_id == record["run"] for message in ctx.messages
    )
    return int(record["load"]) if is_durable_retry or is_resumed else None


def _request_text(ctx: RunContext[Any]) -> str:
    """What the user has said, for notes to be ranked against: the prompt and the turn before it."""
    earlier = [
        part.content
        for message in ctx.messages
        if isinstance(message, ModelRequest)
        for part in message.parts
        if isinstance(part, UserPromptPart)
    ]
    texts = []
    for content in [*earlier[-1:], ctx.prompt or ""]:
        for item in [content] if isinstance(content, str) else content:
            if isinstance(item, str | TextContent):
                texts.append(item if isinstance(item, str) else item.content)
    return "\n".join(texts)
