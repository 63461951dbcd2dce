"""Offers a run its memory tools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pydantic_ai import FunctionToolset, RunContext
from pydantic_ai.toolsets import ToolsetTool

from airflow_agent_memory.agent.masking import unmask_arguments
from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.agent.withdrawal import WITHDRAWN

#: Of the capability and of its toolset. A durable run records its steps under it.
ID = "agent_memory"

# A call with wrong arguments goes back to the model. The run's request limit ends a model that never learns.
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
        offered = current_run(ctx).tools
        return {name: tool for name, tool in (await super().get_tools(ctx)).items() if name in offered}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        run = current_run(ctx)
        if name in run.withdrawn:
            return WITHDRAWN
        arguments = unmask_arguments(run, ctx.tool_call_id, tool_args)
        return await super().call_tool(name, arguments, ctx, tool)
