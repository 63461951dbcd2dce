"""
Records a run of a named agent as one turn, however often it is retried or resumed.

Instructions, reasoning and media are not stored.
"""

from __future__ import annotations

import asyncio
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from weakref import WeakKeyDictionary

import anyio
from pydantic_ai import AgentRunResult, DeferredToolRequests, RunContext
from pydantic_ai.capabilities import WrapRunHandler
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    ModelResponsePart,
    SystemPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.core.conversations.replay import replayable
from airflow_agent_memory.core.conversations.transcript import Message, Status, ToolCall
from airflow_agent_memory.core.errors import AgentMemoryError
from airflow_agent_memory.hooks.conversations import OpenTurn
from airflow_agent_memory.hooks.replay_state import fingerprint
from airflow_agent_memory.hooks.task import RunningTask
from airflow_agent_memory.hooks.tools import is_outage
from airflow_agent_memory.version_compat import task_instance_key

log = logging.getLogger(__name__)


_STATE_KEY = "agent_memory.turn"
# A task may run an agent several times. Its n-th run has the same turn in every try.
_runs_so_far: WeakKeyDictionary[RunningTask, Counter[str]] = WeakKeyDictionary()


@dataclass(frozen=True)
class _TurnStart:
    key: str
    #: The run that began the turn. A resumed run has another id, and that run's messages.
    run_id: str | None
    replay: bool = False


class Recording:
    """The constructor stores the run's request, so that it is recorded even if the run is killed."""

    def __init__(self, run: MemoryRun, ctx: RunContext[Any], task: RunningTask | None) -> None:
        agent, session, key = str(run.options.agent), run.options.session, run.hook.key
        start = (
            _TurnStart(str(ctx.run_id), ctx.run_id)
            if task is None
            else _start(ctx, task, fingerprint(f"{agent}/{session}" + (f"/{key}" if key else "")))
        )
        self._run, self._first_run_id, self._is_task = run, start.run_id, task is not None
        opening = self._own(ctx.messages)
        if ctx.prompt is not None or not opening:
            opening.append(Message("user", user_text(ctx.prompt or _last_request(ctx)), datetime.now(UTC)))
        self._turn = OpenTurn(
            run.hook.get_conn(),
            agent,
            session,
            start.key,
            opening,
            dag_id=run.hook.scope.dag_id,
            key=key,
            replay=start.replay,
        )
        self._opening = opening
        self._so_far: Sequence[ModelMessage] = ()
        if self._is_task:
            shown = len(self._turn.history)
            log.info("Memory: conversation %r, with %d earlier message(s).", self._turn.session, shown)

    async def before_request(
        self, ctx: RunContext[Any], request: Sequence[ModelMessage]
    ) -> list[ModelMessage]:
        """Add earlier turns to the request only, because the run's own messages may go to XCom."""
        # The run appends to this list, but not to the one in ``wrap_run``'s context.
        self._so_far = ctx.messages
        if not self._is_task and ctx.run_step > 1:  # Nothing retries a chat whose server stops.
            await self._save("running", ctx.messages)
        return with_history(request, self._turn.history) if self._turn.history else list(request)

    async def around(self, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            result = await handler()
        except BaseException as error:
            with anyio.CancelScope(shield=True):
                await self._save("failed", self._so_far, describe_failure(error))
            raise
        is_paused = isinstance(result.output, DeferredToolRequests)
        await self._save("running" if is_paused else "done", result.all_messages())
        return result

    def _own(self, messages: Sequence[ModelMessage]) -> list[Message]:
        """This turn's messages, without history passed in (such as ``messages``), which would repeat."""
        run_ids = [message.run_id for message in messages]
        if self._first_run_id not in run_ids:
            return []
        return to_stored(messages[run_ids.index(self._first_run_id) :])

    async def _save(self, status: Status, messages: Sequence[ModelMessage], error: str | None = None) -> None:
        own = self._own(messages)
        if not own or own[0].role != "user":  # No request was sent, or the prompt came in the history.
            own = [self._opening[0], *own] if own else self._opening
        try:
            await asyncio.to_thread(self._turn.save, status, own, error)
        except AgentMemoryError as refusal:
            if is_outage(refusal) and self._run.options.on_error == "fail" and status != "failed":
                raise
            log.warning("Memory: this run was not recorded in full. %s", refusal)


def describe_failure(error: BaseException) -> str:
    """A safe error message. The provider's own may quote a part of the API key."""
    if isinstance(error, AgentMemoryError):
        return str(error)
    if isinstance(error, ModelHTTPError):
        return f"The model's provider answered HTTP {error.status_code}."
    if isinstance(error, asyncio.CancelledError):
        return "The run was stopped."
    return f"The run failed with {type(error).__name__}."


def _start(ctx: RunContext[Any], task: RunningTask, conversation: str) -> _TurnStart:
    instance, store = task.instance, task.replay_state
    earlier = store.get(_STATE_KEY) if instance.try_number > 1 or ctx.messages else None
    if earlier and earlier["conversation"] != conversation:
        earlier = None
    # After a tool approval or a reviewer's feedback, a new run goes on from the messages of the first.
    run_ids = {message.run_id for message in ctx.messages}
    if earlier and earlier["try"] == str(instance.id) and earlier["run"] in run_ids:
        return _TurnStart(earlier["key"], earlier["run"], replay=True)
    counts = _runs_so_far.setdefault(task, Counter())
    counts[conversation] += 1
    key = f"{task_instance_key(instance)}/{counts[conversation]}"
    store.set(
        _STATE_KEY, {"conversation": conversation, "key": key, "run": ctx.run_id, "try": str(instance.id)}
    )
    # A durable run keeps its id for as long as there are steps to replay.
    return _TurnStart(key, ctx.run_id, replay=earlier is not None and earlier["run"] == ctx.run_id)


def _last_request(ctx: RunContext[Any]) -> str:
    return next((one.content for one in reversed(to_stored(ctx.messages)) if one.role == "user"), "")


def to_stored(messages: Iterable[ModelMessage]) -> list[Message]:
    return [stored for message in messages for stored in _stored(message)]


def user_text(content: str | Sequence[UserContent]) -> str:
    def text(item: UserContent) -> str:
        if isinstance(item, str | TextContent):
            return item if isinstance(item, str) else item.content
        return "" if item.kind == "cache-point" else "[An attachment, which is not stored.]"

    return content if isinstance(content, str) else "\n".join(filter(None, map(text, content)))


def with_history(messages: Sequence[ModelMessage], history: Sequence[Message]) -> list[ModelMessage]:
    """Insert the earlier turns right after the system prompt."""
    earlier = [_for_model(message) for message in replayable(history)]
    first, *later = messages
    system = [part for part in first.parts if isinstance(part, SystemPromptPart)]
    if not system or not isinstance(first, ModelRequest):
        return [*earlier, *messages]
    others = [part for part in first.parts if not isinstance(part, SystemPromptPart)]
    return [ModelRequest(system), *earlier, replace(first, parts=others), *later]


def _stored(message: ModelMessage) -> Iterator[Message]:
    if isinstance(message, ModelResponse):
        calls = tuple(
            ToolCall(one.tool_call_id, one.tool_name, one.args_as_dict()) for one in message.tool_calls
        )
        if message.text or calls:
            yield Message("assistant", message.text or "", message.timestamp, calls)
        return
    # Results first, since they belong with the calls in the message before.
    for part in message.parts:
        if isinstance(part, ToolReturnPart):
            yield Message(
                "tool", part.model_response_str(), part.timestamp, (), part.tool_call_id, part.tool_name
            )
    for part in message.parts:
        if isinstance(part, UserPromptPart):
            yield Message("user", user_text(part.content), part.timestamp)


def _for_model(message: Message) -> ModelMessage:
    at = message.created_at
    if message.role == "user":
        return ModelRequest([UserPromptPart(message.content, timestamp=at)])
    if message.role == "tool":
        tool, call_id = message.tool_name or "", message.tool_call_id or ""
        return ModelRequest([ToolReturnPart(tool, message.content, call_id, timestamp=at)])
    parts: list[ModelResponsePart] = [TextPart(message.content)] if message.content else []
    parts += (ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls)
    return ModelResponse(parts, timestamp=at)
