"""
The toolset of a run, and the masking of secrets in its calls.

The log, the transcript and a durable run's steps get a call's arguments masked. Only the tool gets the
real text, so that the server can refuse it.
"""

from __future__ import annotations

import asyncio
import copy
import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import FunctionToolset, RunContext
from pydantic_ai.messages import ModelResponse, ModelResponsePart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.toolsets import ToolsetTool

from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.agent.withdrawal import WITHDRAWN
from airflow_agent_memory.core.scope import SHARED_PREFIX
from airflow_agent_memory.hooks.masker import mask

#: The id of the capability and of its toolset. A durable run records its steps under it.
ID = "agent_memory"

# Retries of a call with invalid arguments. It can be high, as the run's request limit also ends a loop.
_MAX_RETRIES = 50


def current_run(ctx: RunContext[Any]) -> MemoryRun:
    """The run that a memory tool is called in."""
    run: MemoryRun = ctx.capabilities[ID].run  # type: ignore[attr-defined]
    return run


class MemoryToolset(FunctionToolset[Any]):
    """
    Holds every memory tool, and shows each run those that its options allow.

    A durable agent refuses a toolset that it was not built with, and options are known only once it runs.
    """

    def __init__(self, tools: Sequence[Callable[..., Any]]) -> None:
        # One at a time, so that "forget this, then remember that" happens in the order that it was said.
        super().__init__(tools, id=ID, max_retries=_MAX_RETRIES, sequential=True)

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        run = current_run(ctx)
        tools = {name: tool for name, tool in (await super().get_tools(ctx)).items() if name in run.tools}
        if run.hook.shared and "remember" in tools:
            tools["remember"] = _with_shared_scopes(tools["remember"], run.hook.shared)
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        run = current_run(ctx)
        if name in run.withdrawn:
            return WITHDRAWN
        arguments = _unmask_arguments(run, ctx.tool_call_id, tool_args)
        return await super().call_tool(name, arguments, ctx, tool)


def _with_shared_scopes(remember: ToolsetTool[Any], names: Sequence[str]) -> ToolsetTool[Any]:
    schema = copy.deepcopy(remember.tool_def.parameters_json_schema)
    schema["properties"]["scope"]["anyOf"][0]["enum"] += [SHARED_PREFIX + name for name in names]
    return replace(remember, tool_def=replace(remember.tool_def, parameters_json_schema=schema))


class MaskingModel(WrapperModel):
    """Masks in a model wrapper, because a durable run stores a response before capability hooks see it."""

    def __init__(self, wrapped: Model, run: MemoryRun) -> None:
        super().__init__(wrapped)
        self._run = run

    async def request(self, *args: Any, **kwargs: Any) -> ModelResponse:
        return await mask_arguments(self._run, await super().request(*args, **kwargs))


async def mask_arguments(run: MemoryRun, response: ModelResponse) -> ModelResponse:
    if not any(call.tool_name in run.tools for call in response.tool_calls):
        return response
    parts = await asyncio.to_thread(lambda: [_masked(run, part) for part in response.parts])
    return replace(response, parts=parts)


def _unmask_arguments(run: MemoryRun, call_id: str | None, arguments: dict[str, Any]) -> dict[str, Any]:
    return {
        name: run.unmasked.get((call_id, name, value), value) if isinstance(value, str) else value
        for name, value in arguments.items()
    }


def _masked(run: MemoryRun, part: ModelResponsePart) -> ModelResponsePart:
    if not isinstance(part, ToolCallPart) or part.tool_name not in run.tools:
        return part
    arguments, changed = part.args_as_dict(), {}
    for name, value in arguments.items():
        if isinstance(value, str) and (text := mask(value)) != value:
            changed[name] = text
            run.unmasked[part.tool_call_id, name, text] = value
    return replace(part, args=json.dumps({**arguments, **changed})) if changed else part
