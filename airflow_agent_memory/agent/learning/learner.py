"""Collects a run's sources, asks the model for lessons and saves them. Nothing here may fail the task."""

from __future__ import annotations

import asyncio
import json
import logging
import re
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.exceptions import ModelAPIError, RunCancelled
from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.settings import ModelSettings
from pydantic_ai.usage import RunUsage

from airflow_agent_memory import settings
from airflow_agent_memory.agent.learning.lesson_request import DraftLesson, LessonRequest
from airflow_agent_memory.agent.learning.saving import OLD_NOTES, Corrections, LessonSaver
from airflow_agent_memory.agent.recording import describe_failure, user_text
from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.core.lessons.quotes import Source, clipped
from airflow_agent_memory.hooks.masker import mask
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.results import Note
from airflow_agent_memory.hooks.task import RunningTask

log = logging.getLogger(__name__)


_MOST_CHARACTERS = 12_000
# Left for the operator to finish in, before the task's execution_timeout.
_SPARE_SECONDS = 5

_MOST_TOOL_RESULTS = 20
_SHORTEST_ECHO = 20
# A prompt may hold notes through the macro. Learning from those would only copy memory.
_NOTES_BLOCK = re.compile(r"<agent_memory>.*?(?:</agent_memory>|\Z)", re.DOTALL)


class Learning:
    """
    Learns from one run of an agent.

    :param direct_hook: Saves people's corrections, which ``write="on_success"`` must not hold back.
    """

    def __init__(
        self, run: MemoryRun, direct_hook: AgentMemoryHook, ctx: RunContext[Any], task: RunningTask | None
    ) -> None:
        self._run, self._direct_hook, self._task = run, direct_hook, task
        self._context = ctx
        self._model: Model | None = ctx.model if isinstance(ctx.model, Model) else None
        self._settings = ModelSettings()
        self._output_tools: Collection[str] = ()
        self._prompt, self._first_run_id = _opening(ctx)
        self._corrections, self._is_feedback = Corrections.of(task, direct_hook, self._prompt)

    def before_request(self, ctx: RunContext[Any], request: ModelRequestContext) -> None:
        # The context that ``wrap_run`` is given does not get the run's later messages.
        self._context = ctx
        self._output_tools = [tool.name for tool in request.model_request_parameters.output_tools]
        if headers := (request.model_settings or {}).get("extra_headers"):
            self._settings["extra_headers"] = headers  # A gateway may need them.

    async def after(self, run: Awaitable[AgentRunResult[Any]]) -> AgentRunResult[Any]:
        try:
            result = await run
        except RunCancelled:
            raise
        except Exception:  # A kill or a timeout is a BaseException, and skips learning.
            await self._learn()
            raise
        if not isinstance(result.output, DeferredToolRequests):
            await self._learn()
        return result

    async def _learn(self) -> None:
        usage = RunUsage()
        await self._best_effort("learning", lambda: self._draw_and_save(usage), _SPARE_SECONDS)
        if usage.requests:
            log.info(
                "Memory: the learning request used %d input and %d output tokens.",
                usage.input_tokens,
                usage.output_tokens,
            )
        if self._corrections and self._is_feedback:
            propose = partial(asyncio.to_thread, self._corrections.propose, self._prompt)
            await self._best_effort("proposing the feedback", propose, _SPARE_SECONDS / 2)

    async def _best_effort(self, what: str, work: Callable[[], Awaitable[None]], spare: float) -> None:
        """Do the work within the time that is left, and only log its failure."""
        try:
            seconds = self._seconds(spare)
            if seconds <= 0:
                raise TimeoutError
            async with asyncio.timeout(seconds):
                await work()
        except TimeoutError:
            log.warning(
                "Memory: %s ran out of time. See %s and execution_timeout.", what, settings.learn_timeout
            )
        except Exception as error:
            log.warning(
                "Memory: %s failed, which does not affect the task. %s", what, describe_failure(error)
            )

    async def _draw_and_save(self, usage: RunUsage) -> None:
        sources, old_notes, model = await asyncio.to_thread(self._prepare)
        drafts = await self._ask(LessonRequest(sources, [note.text for note in old_notes]), model, usage)
        log.info("Memory: the model drew %d lesson(s).", len(drafts))
        saver = LessonSaver(self._run, self._direct_hook, sources, old_notes)
        await asyncio.to_thread(saver.save_all, drafts)
        if self._corrections and saver.kept_feedback:
            self._corrections.kept.add(self._prompt)

    async def _ask(self, request: LessonRequest, model: Model, usage: RunUsage) -> list[DraftLesson]:
        """Fallback models are asked one by one, since each may need its own kind of structured output."""
        *earlier, last = model.models if isinstance(model, FallbackModel) else [model]
        for candidate in earlier:
            with suppress(ModelAPIError):
                return await request.send(candidate, self._settings, usage)
        return await request.send(last, self._settings, usage)

    def _prepare(self) -> tuple[list[Source], list[Note], Model]:
        sources = [Source("prompt", _without_notes(self._prompt))]
        if self._corrections and self._is_feedback:
            request = _without_notes(self._corrections.request)
            sources = [Source("prompt", request), Source("person", self._prompt)]
        messages = self._context.messages
        start = next((n for n, one in enumerate(messages) if one.run_id == self._first_run_id), len(messages))
        sources += _tool_results(messages[start:], {*self._run.tools, *self._output_tools})
        # Mask before the final truncation, which could leave an unrecognisable part of a secret.
        roughly = clipped(sources, 4 * _MOST_CHARACTERS)
        sources = clipped([Source(one.kind, mask(one.text)) for one in roughly], _MOST_CHARACTERS)
        query = "\n".join(source.text for source in sources)
        old_notes = self._run.hook.recall(query, OLD_NOTES) if query.strip() else []
        conn_id = self._run.options.learn_conn_id
        model = PydanticAIHook.get_hook(conn_id).get_conn() if conn_id else self._model
        if model is None:
            raise AgentMemoryError("This agent's model cannot be asked. Set learn_conn_id.")
        return sources, old_notes, model

    def _seconds(self, spare: float) -> float:
        limits = [float(settings.learn_timeout())]
        if self._task and (timeout := self._task.context["task"].execution_timeout):
            deadline = self._task.instance.start_date + timeout
            limits.append((deadline - datetime.now(UTC)).total_seconds() - spare)
        return min(limits)


def _opening(ctx: RunContext[Any]) -> tuple[str, str | None]:
    """The prompt and the id of the run that got it. After a tool approval, that is the paused run."""
    if ctx.prompt is None:
        for message in reversed(ctx.messages):
            for part in reversed(message.parts):
                if isinstance(part, UserPromptPart):
                    return user_text(part.content), message.run_id
    return user_text(ctx.prompt or ""), ctx.run_id


def _without_notes(prompt: str) -> str:
    return _NOTES_BLOCK.sub("", prompt).strip()


def _tool_results(messages: Sequence[ModelMessage], ignored_tools: Collection[str]) -> list[Source]:
    """The latest results of the task's own tools, with echoes of the model's arguments removed."""
    arguments: list[str] = []
    results: list[Source] = []
    for message in messages:
        if isinstance(message, ModelResponse):
            for call in message.tool_calls:
                arguments += (text for text in _strings(call.args_as_dict()) if _could_be_quoted(text))
            continue
        for part in message.parts:
            if not isinstance(part, ToolReturnPart) or part.tool_name in ignored_tools:
                continue
            if part.outcome == "retried" and not isinstance(part.content, str):
                continue  # Validation errors of the model's own arguments.
            text = _as_lines(part.model_response_str())
            for argument in arguments:
                text = text.replace(argument, "[...]")
            results.append(Source("tool", text))
    return [result for result in dict.fromkeys(results) if result.text.strip()][-_MOST_TOOL_RESULTS:]


def _could_be_quoted(argument: str) -> bool:
    """Short arguments, such as names and numbers, stay in a result: they claim nothing and give context."""
    return len(argument) >= _SHORTEST_ECHO or len(argument.split()) >= 3


def _as_lines(content: str) -> str:
    """JSON as one line for each value, so that a quote is a sentence and not the whole answer."""
    try:
        return "\n".join(_lines(json.loads(content))) if content.startswith(("{", "[")) else content
    except (ValueError, RecursionError):
        return content


def _lines(value: object, label: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _lines(item, f"{name}: ")
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, label)
    else:
        yield f"{label}{value}"


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
