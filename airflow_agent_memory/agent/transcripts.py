"""Between pydantic-ai's messages and the stored ones. Instructions, reasoning and media are not stored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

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

from airflow_agent_memory.core.conversations.transcript import Message, ToolCall


def to_stored(messages: Iterable[ModelMessage]) -> list[Message]:
    return [stored for message in messages for stored in _stored(message)]


def user_text(content: str | Sequence[UserContent]) -> str:
    def text(item: UserContent) -> str:
        if isinstance(item, str | TextContent):
            return item if isinstance(item, str) else item.content
        return "" if item.kind == "cache-point" else "[An attachment, which is not stored.]"

    return content if isinstance(content, str) else "\n".join(filter(None, map(text, content)))


def with_history(messages: Sequence[ModelMessage], history: Sequence[Message]) -> list[ModelMessage]:
    """The earlier turns go after the system prompt, and before all else."""
    earlier = [_for_model(message) for message in history]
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
        return ModelRequest([UserPromptPart(message.content or "(Nothing was said.)", timestamp=at)])
    if message.role == "tool":
        tool, call_id = message.tool_name or "", message.tool_call_id or ""
        return ModelRequest([ToolReturnPart(tool, message.content, call_id, timestamp=at)])
    parts: list[ModelResponsePart] = [TextPart(message.content)] if message.content else []
    parts += (ToolCallPart(call.name, call.arguments, call.id) for call in message.tool_calls)
    return ModelResponse(parts, timestamp=at)
