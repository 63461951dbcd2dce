"""
Takes memory tools away from a model that is stuck on them, so that memory does not make the run fail.

For a durable run this depends only on its messages, so that a retry which replays them decides the same.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from airflow_agent_memory.agent.run import FAILED
from airflow_agent_memory.hooks.tools import REFUSED

#: The result of calling a withdrawn tool. It stays registered, as calls to an unknown tool fail the run.
WITHDRAWN = f"{REFUSED} this tool is no longer available. Answer the request without it."

_MOST_WASTED_REQUESTS = 3


def _stuck_tools(messages: Sequence[ModelMessage], tools: Collection[str]) -> tuple[set[str], bool]:
    """
    The tools whose calls were wasted in several requests in a row, and whether the last request was wasted.

    A call is wasted if it is refused, repeats a call of the previous step, or gets the same result again.
    """
    stuck: set[str] = set()
    wasted: Counter[str] = Counter()
    calls: dict[str, tuple[str, str]] = {}
    answers: dict[tuple[str, str], object] = {}
    previous: Collection[tuple[str, str]] = ()
    last_was_wasted = False
    for message in messages:
        if not isinstance(message, ModelRequest):
            for call in message.tool_calls:
                calls[call.tool_call_id] = (
                    call.tool_name,
                    json.dumps(call.args_as_dict(), sort_keys=True, default=str),
                )
            continue
        results = {
            calls[part.tool_call_id]: part
            for part in message.parts
            if isinstance(part, ToolReturnPart) and part.tool_name in tools and part.tool_call_id in calls
        }
        useful = {
            result.tool_name
            for call, result in results.items()
            if not (_is_refusal(result) or call in previous or answers.get(call) == result.content)
        }
        for tool in {name for name, _ in results}:
            wasted[tool] = 0 if tool in useful else wasted[tool] + 1
        stuck |= {tool for tool, count in wasted.items() if count >= _MOST_WASTED_REQUESTS}
        answers.update((call, result.content) for call, result in results.items())
        previous = results
        last_was_wasted = bool(results) and not useful
    return stuck, last_was_wasted


def tools_to_withdraw(ctx: RunContext[Any], tools: Collection[str], *, durable: bool) -> set[str]:
    """The stuck tools, or all of them when the run's usage limits leave just enough to answer."""
    own_messages = [message for message in ctx.messages if message.run_id == ctx.run_id]
    stuck, last_was_wasted = _stuck_tools(own_messages, tools)
    requests, tool_calls = ctx.usage.requests, ctx.usage.tool_calls
    if durable:
        # While a retry replays, its usage already counts the later steps of the earlier try.
        requests = sum(isinstance(message, ModelResponse) for message in own_messages)
        tool_calls = sum(isinstance(part, ToolReturnPart) for one in own_messages for part in one.parts)
    if limits := ctx.usage_limits:
        # A model that is going in circles may need one more request to notice that the tools are gone.
        needed = 2 if last_was_wasted else 1
        if limits.request_limit is not None and limits.request_limit - requests <= needed:
            return set(tools)
        if limits.tool_calls_limit is not None and tool_calls >= limits.tool_calls_limit:
            return set(tools)
    return stuck


def hide(request: ModelRequestContext, withdrawn: Collection[str]) -> None:
    """Leave those tools out of one request, and tell the model so. The transcript is not changed."""
    parameters = request.model_request_parameters
    offered = [tool for tool in parameters.function_tools if tool.name not in withdrawn]
    request.model_request_parameters = replace(parameters, function_tools=offered)
    *earlier, last = request.messages
    if isinstance(last, ModelRequest) and any(
        isinstance(part, ToolReturnPart) and part.tool_name in withdrawn for part in last.parts
    ):
        notice = UserPromptPart("That memory tool is no longer available. Answer my request without it.")
        request.messages = [*earlier, replace(last, parts=[*last.parts, notice])]


def _is_refusal(result: ToolReturnPart) -> bool:
    return result.outcome != "success" or str(result.content).startswith((REFUSED, FAILED))
