"""Loads a run's notes, so that a run which is retried or resumed gets the block that it had before."""

from __future__ import annotations

from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import ModelRequest, TextContent, UserPromptPart

from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.hooks.task import RunningTask

_STATE_KEY = "agent_memory.load"


def load_block(run: MemoryRun, ctx: RunContext[Any], task: RunningTask | None) -> str:
    options = run.options
    asked = repr((run.hook.scope, options.budget, options.as_of))
    earlier = None if task is None else _earlier_load(ctx, task, asked)
    loaded = run.hook.load(_request_text(ctx), budget=options.budget, as_of=options.as_of, replay=earlier)
    if task is not None and loaded.id != earlier:
        record = {"load": loaded.id, "asked": asked, "run": ctx.run_id, "try": str(task.instance.id)}
        task.context["task_state_store"].set(_STATE_KEY, record)
    return loaded.block


def _earlier_load(ctx: RunContext[Any], task: RunningTask, asked: str) -> int | None:
    if task.instance.try_number == 1 and not ctx.messages:
        return None
    record = task.context["task_state_store"].get(_STATE_KEY)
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
