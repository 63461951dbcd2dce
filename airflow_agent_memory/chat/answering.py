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
from pydantic_ai import Agent, CancellationToken, RunCancelled, RunContext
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
from airflow_agent_memory.agent.recording import describe_failure, to_stored
from airflow_agent_memory.chat.replies import Event, Listener
from airflow_agent_memory.core.conversations.cleaning import clean_text, clean_turn
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured, Unavailable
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
    ) -> None:
        hook = AgentMemoryHook(dag_id=dag_id, client=MemoryClient.in_process(transport))
        memory = AgentMemory.from_rendered(MemoryOptions(agent=agent, session=session), hook)
        about = f" The chat is about the DAG {dag_id}." if dag_id else ""
        self._agent = _create_agent(_INSTRUCTIONS + about, memory)
        self._listener = listener
        self._token = CancellationToken()

    def answer(self, content: str, run_id: str) -> str:
        """Raises only ``AgentMemoryError``, with a message that is safe to show to the user."""
        try:
            return asyncio.run(self._run(content, run_id))
        except AgentMemoryError:
            raise
        except RunCancelled:
            cause = "The reply was stopped."
        except TimeoutError:
            cause = f"The reply was stopped after {MAX_REPLY_TIME.seconds // 60} minutes."
        except (Exception, asyncio.CancelledError) as error:
            log.warning("A chat reply failed: %s", _masked(error))
            cause = f"{describe_failure(error)} The server's log has more; check {_connection()}."
        raise Unavailable(f"{cause} Your message is saved.")

    def stop(self) -> None:
        self._token.cancel()

    async def _run(self, content: str, run_id: str) -> str:
        handler = self._relay if self._listener else None
        async with asyncio.timeout(MAX_REPLY_TIME.total_seconds()), self._agent:
            result = await self._agent.run(
                content, run_id=run_id, event_stream_handler=handler, cancellation_token=self._token
            )
        return clean_text(result.output, len(result.output))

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
            f"Chat needs a model, and {_connection()} or one of its fallbacks does not exist. Add it under "
            f"Admin > Connections, or with `airflow connections add {settings.chat_conn_id()} --conn-type "
            """pydanticai --conn-password API_KEY --conn-extra '{"model": "PROVIDER:MODEL"}'`."""
        ) from None
    except Exception as error:  # Each provider has its own error types. None can quote the API key yet.
        raise NotConfigured(f"Chat cannot use {_connection()}. {_masked(error)}") from None


def _connection() -> str:
    return f"the connection {settings.chat_conn_id()!r} ({settings.chat_conn_id})"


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
