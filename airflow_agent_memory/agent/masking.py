"""
Keeps a secret that the model tries to save out of the log, the transcript and a durable run's steps.

All of those get the tool call masked. Only the tool gets the real text, for the server to judge.
"""

from __future__ import annotations

import asyncio
import json
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import ModelResponse, ModelResponsePart, ToolCallPart
from pydantic_ai.models import Model
from pydantic_ai.models.wrapper import WrapperModel

from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.hooks.masker import mask


class MaskingModel(WrapperModel):
    """A durable run records a reply before any hook sees it, but after it has left the model's wrappers."""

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


def unmask_arguments(run: MemoryRun, call_id: str | None, arguments: dict[str, Any]) -> dict[str, Any]:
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
