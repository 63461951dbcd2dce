"""Memory as a pydantic-ai capability."""

from __future__ import annotations

import asyncio
import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability, WrapRunHandler
from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, UserPromptPart
from pydantic_ai.models import Model, ModelRequestContext

from airflow_agent_memory.agent import note_tools, withdrawal, workspace_tools
from airflow_agent_memory.agent.learning.learner import Learning
from airflow_agent_memory.agent.prompt import add_workspace, guidance, load_block, with_reminder
from airflow_agent_memory.agent.recording import Recording
from airflow_agent_memory.agent.run import MemoryRun
from airflow_agent_memory.agent.toolset import ID, MaskingModel, MemoryToolset, mask_arguments
from airflow_agent_memory.agent.workspace_tools import session_search
from airflow_agent_memory.core.errors import AgentMemoryError, InvalidInput
from airflow_agent_memory.core.options import MemoryOptions, check_declared, is_templated, without_unset
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.hooks.task import RunningTask, current_task
from airflow_agent_memory.hooks.tools import is_outage

log = logging.getLogger(__name__)

_READING_TOOLS = (note_tools.recall,)
_WRITING_TOOLS = (note_tools.remember, note_tools.forget)
_AGENT_TOOLS = (*workspace_tools.READING, *workspace_tools.WRITING, session_search)


class AgentMemory(AbstractCapability[Any]):
    """
    Puts notes in an agent's prompt, and offers it the tools ``remember``, ``forget`` and ``recall``.
    With ``agent``, it also gets that agent's identity files, the ``workspace_*`` tools and
    ``session_search``, and each run is recorded as a turn of a conversation.

    Give it to the ``capabilities=`` of common.ai's ``AgentOperator`` or ``@task.agent``, or of any
    pydantic-ai agent.

    :param hook: Internal, for chat. Whose memory to use, and as whom. The default is the running task's.
    :param options: Those of this package's ``AgentOperator(memory=...)``. In a task they are templated.
    """

    id = ID
    #: Internal: set on the copy that serves one run.
    run: MemoryRun

    def __init__(self, *, hook: AgentMemoryHook | None = None, **options: Any) -> None:
        self._hook = hook
        self._declared = without_unset(options) if current_task() is None else options
        check_declared(self._declared)
        given = [name for name in ("key", "dag_id", "shared") if name in self._declared]
        if hook is not None and given:
            raise InvalidInput(
                f"AgentMemory got both a hook and a {given[0]}. Give the {given[0]} to the hook."
            )
        self._options: MemoryOptions | None = None
        self._toolset: MemoryToolset | None = None

    @classmethod
    def from_rendered(cls, options: MemoryOptions, hook: AgentMemoryHook | None = None) -> Self:
        """Internal: from options that are already rendered, and must not be rendered again."""
        capability = cls(hook=hook)
        capability._options = options
        return capability

    def __repr__(self) -> str:
        # A mapped task stores this in the serialized DAG, where a memory address would make a new version.
        return f"AgentMemory({', '.join(f'{name}={value!r}' for name, value in self._declared.items())})"

    # The base is a dataclass, whose __eq__ would make all instances equal.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    @classmethod
    def combine(cls, capabilities: Sequence[AbstractCapability[Any]]) -> AbstractCapability[Any]:
        raise InvalidInput("An agent has one memory. Give it memory= or one AgentMemory, not several.")

    def get_toolset(self) -> MemoryToolset:
        if self._toolset is None:
            # Building tool schemas is slow, so skip a named agent's tools when there is no agent.
            has_no_agent = self._options is not None and self._options.agent is None
            self._toolset = MemoryToolset(
                [*_WRITING_TOOLS, *_READING_TOOLS, *(() if has_no_agent else _AGENT_TOOLS)]
            )
        return self._toolset

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        bound = copy.copy(self)
        bound.run = await asyncio.to_thread(self._start, ctx)
        return bound

    def get_instructions(self) -> list[str] | None:
        return self.run.instructions or None if hasattr(self, "run") else None

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        if self.run.learning:
            self.run.learning.before_request(ctx, request_context)
        if self.run.recording:
            request_context.messages = await self.run.recording.before_request(ctx, request_context.messages)
        # Only the request is changed, so notes stay out of the transcript that goes to XCom or a session.
        if self.run.reminder:
            request_context.messages = with_reminder(request_context.messages, self.run.reminder)
        if self.run.preamble:
            request_context.messages = _with_preamble(request_context.messages, self.run.preamble)
        stuck = withdrawal.tools_to_withdraw(ctx, self.run.tools, durable=self.run.durable)
        if newly := stuck - self.run.withdrawn:
            log.info("Memory: withdrew %s, so that the model answers in time.", ", ".join(sorted(newly)))
            self.run.withdrawn |= newly
        if self.run.withdrawn:
            withdrawal.hide(request_context, self.run.withdrawn)
        return request_context

    def get_wrapper_model(self, model: Model) -> Model | None:
        return MaskingModel(model, self.run) if hasattr(self, "run") and self.run.tools else None

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        # A streamed reply does not pass through the wrapper's masking.
        return await mask_arguments(self.run, response)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        try:
            running = self.run.recording.around(handler) if self.run.recording else handler()
            return await (self.run.learning.after(running) if self.run.learning else running)
        finally:
            if self.run.options.enabled:
                log.info("%s", self.run.summary())

    def _start(self, ctx: RunContext[Any]) -> MemoryRun:
        task = current_task()
        options = self._options or self._render(task)
        if task is not None and options.dag_id == task.instance.dag_id:
            options = replace(options, dag_id=None)
        hook = self._hook or AgentMemoryHook(dag_id=options.dag_id, key=options.key, shared=options.shared)
        run = MemoryRun(hook if options.agent is None else hook.for_agent(options.agent), options)
        if not options.enabled:
            return run
        run.durable = task is not None and getattr(task.context["task"], "durable", False)
        if options.write == "on_success" and not options.read_only:
            # A durable run keeps its id over retries, so a retry inherits the changes held earlier.
            run.hook = run.hook._holding(str(ctx.run_id))
        try:
            _add_prompt_and_tools(run, ctx, task)
        except AgentMemoryError as error:
            if options.on_error == "fail" or not is_outage(error):
                raise
            log.warning("Memory: running without it, as on_error is 'continue'. %s", error)
            return MemoryRun(run.hook, options)
        if options.learn and not options.read_only:
            run.learning = Learning(run, hook, ctx, task)
        return run

    def _render(self, task: RunningTask | None) -> MemoryOptions:
        if task is not None:
            operator = task.context["task"]
            environment = operator.get_template_env()
            return MemoryOptions.parse(operator.render_template(self._declared, task.context, environment))
        if templated := [name for name, value in self._declared.items() if is_templated(value)]:
            raise InvalidInput(
                f"The memory option {templated[0]!r} is a template, which needs a running task."
            )
        return MemoryOptions.parse(self._declared)


def _add_prompt_and_tools(run: MemoryRun, ctx: RunContext[Any], task: RunningTask | None) -> None:
    if block := load_block(run, ctx, task):
        run.preamble.append(block)
    run.instructions.append(guidance(run.options, run.hook.scope, run.hook.shared))
    if run.options.tools:
        tools = _READING_TOOLS if run.options.read_only else _READING_TOOLS + _WRITING_TOOLS
        run.tools.extend(tool.__name__ for tool in tools)
    if run.options.agent is not None:
        add_workspace(run, ctx, task)
        run.recording = Recording(run, ctx, task)
        if run.options.tools:
            run.tools.append(session_search.__name__)


def _with_preamble(messages: Sequence[ModelMessage], preamble: Sequence[str]) -> list[ModelMessage]:
    """Insert it before the first user message. That position is stable, so prompt caching works."""
    notes = UserPromptPart("\n\n".join(preamble))
    for index, message in enumerate(messages):
        if isinstance(message, ModelRequest):
            for position, part in enumerate(message.parts):
                if isinstance(part, UserPromptPart):
                    parts = [*message.parts[:position], notes, *message.parts[position:]]
                    return [*messages[:index], replace(message, parts=parts), *messages[index + 1 :]]
    return [ModelRequest([notes]), *messages]
