"""Runs the agent for one message, with the person's own permissions."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterable
from dataclasses import asdict
from typing import Any

import httpx
from airflow.providers.common.ai.hooks.pydantic_ai import PydanticAIHook
from airflow.providers.common.ai.utils.prompt_cache import PromptCaching
from airflow.sdk.exceptions import AirflowNotFoundException
from pydantic_ai import Agent, CancellationToken, RunCancelled, RunContext, capture_run_messages
from pydantic_ai.exceptions import UnexpectedModelBehavior
from pydantic_ai.messages import (
    AgentStreamEvent,
    FunctionToolCallEvent,
    FunctionToolResultEvent,
    ModelRequest,
    ModelResponse,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
)

from airflow_agent_memory import settings
from airflow_agent_memory.agent.capability import AgentMemory
from airflow_agent_memory.agent.recording import to_stored
from airflow_agent_memory.chat import diagnosis
from airflow_agent_memory.chat.diagnosis import chat_connection
from airflow_agent_memory.chat.endings import Ending
from airflow_agent_memory.chat.replies import STOPPED, Event, Listener
from airflow_agent_memory.core.conversations.cleaning import clean_text, clean_turn
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured
from airflow_agent_memory.core.options import MemoryOptions
from airflow_agent_memory.hooks.client import MemoryClient
from airflow_agent_memory.hooks.masker import mask
from airflow_agent_memory.hooks.memory import AgentMemoryHook
from airflow_agent_memory.service.conversations.sessions import MAX_REPLY_TIME

log = logging.getLogger(__name__)

_INSTRUCTIONS = """\
You are an agent that works in Apache Airflow DAG runs, and now a person is chatting with you. Your notes \
and files are those that your runs use. Here you have only your memory tools, and cannot run a DAG or task."""
_MAX_ERROR_LENGTH = 1000


class Answering:
    """One run of the agent. The constructor looks up the model's connection, so call it in a thread."""

    def __init__(
        self,
        transport: httpx.BaseTransport,
        agent: str,
        session: str,
        dag_id: str | None,
        listener: Listener | None,
        key: str | None,
    ) -> None:
        hook = AgentMemoryHook(dag_id=dag_id, key=key, client=MemoryClient.in_process(transport))
        memory = AgentMemory.from_rendered(MemoryOptions(agent=agent, session=session), hook)
        about = f" The chat is about the DAG {dag_id}." if dag_id else ""
        self._agent = _create_agent(_INSTRUCTIONS + about, memory)
        self._listener = listener
        self._token = CancellationToken()
        self._stopped = STOPPED

    def answer(self, content: str, run_id: str) -> Ending:
        """Never raises."""
        with capture_run_messages() as messages:
            try:
                return asyncio.run(self._run(content, run_id))
            except AgentMemoryError as error:
                return Ending(None, "error", error)
            except RunCancelled:
                return self._stopped
            except TimeoutError:
                minutes = MAX_REPLY_TIME.seconds // 60
                return Ending.unfinished("timed_out", f"The reply was stopped after {minutes} minutes.")
            except (Exception, asyncio.CancelledError) as error:
                log.warning("A chat reply failed: %s", _masked(error))
                last = next((one for one in reversed(messages) if isinstance(one, ModelResponse)), None)
                # This is what pydantic-ai raises for a response that was cut off before it had any text.
                if last and isinstance(error, UnexpectedModelBehavior):
                    return diagnosis.of_response(last, None) or diagnosis.of_error(error)
                return diagnosis.of_error(error)

    def stop(self, ending: Ending) -> None:
        """Cancel the run and its request to the model, from any thread."""
        self._stopped = ending
        self._token.cancel()

    async def _run(self, content: str, run_id: str) -> Ending:
        handler = self._relay if self._listener else None
        async with asyncio.timeout(MAX_REPLY_TIME.total_seconds()), self._agent:
            result = await self._agent.run(
                content, run_id=run_id, event_stream_handler=handler, cancellation_token=self._token
            )
        answer = clean_text(result.output, len(result.output))
        return diagnosis.of_response(result.response, answer) or Ending(answer)

    async def _relay(self, ctx: RunContext[Any], stream: AsyncIterable[AgentStreamEvent]) -> None:
        async for streamed in stream:
            if self._listener and (event := _event(streamed)):
                self._listener(event)


def _create_agent(instructions: str, memory: AgentMemory) -> Agent[Any, str]:
    try:
        hook: PydanticAIHook = PydanticAIHook.get_hook(settings.chat_conn_id())
        return hook.create_agent(instructions=instructions, capabilities=[memory, PromptCaching()])
    except AirflowNotFoundException:
        raise NotConfigured(
            f"Chat needs a model, and {chat_connection()} or one of its fallbacks does not exist. Add it "
            f"under Admin > Connections, or with `airflow connections add {settings.chat_conn_id()} "
            """--conn-type pydanticai --conn-password API_KEY --conn-extra '{"model": "PROVIDER:MODEL"}'`."""
        ) from None
    except Exception as error:  # Each provider has its own error types. None can quote the API key yet.
        raise NotConfigured(f"Chat cannot use {chat_connection()}. {_masked(error)}") from None


def _masked(error: BaseException) -> str:
    return clean_text(f"{type(error).__name__}: {error}", _MAX_ERROR_LENGTH, mask)


def _event(streamed: AgentStreamEvent) -> Event | None:
    """Convert a pydantic-ai event. Tool calls and results are masked and cut as for storage."""
    match streamed:
        case (
            PartStartEvent(part=TextPart(content=text))
            | PartDeltaEvent(delta=TextPartDelta(content_delta=text))
        ):
            return Event("text", {"content": clean_text(text, len(text))}) if text else None
        case FunctionToolCallEvent(part=call):
            [stored] = clean_turn(to_stored([ModelResponse([call])]), mask)
            return Event("tool_call", asdict(stored.tool_calls[0]))
        case FunctionToolResultEvent(part=result):
            [stored] = clean_turn(to_stored([ModelRequest([result])]), mask)
            return Event(
                "tool_result",
                {"id": stored.tool_call_id, "name": stored.tool_name, "content": stored.content},
            )
    return None
