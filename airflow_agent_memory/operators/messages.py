"""The operator's ``messages``: a conversation in the chat format, as pydantic-ai takes it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, TextPart, UserPromptPart

from airflow_agent_memory.core.errors import InvalidInput
from airflow_agent_memory.core.options import is_templated

_ROLES = ("system", "user", "assistant")
_SHAPE = '{"role": "user", "content": "..."}'


@dataclass(frozen=True, slots=True)
class ParsedMessages:
    system: list[str]
    history: list[ModelMessage]
    prompt: Any


def check_messages(messages: Any, *, rendered: bool = False) -> None:
    """Validate the messages. Before rendering, the parts that are templates are skipped."""

    def is_final(value: object) -> bool:
        return rendered or not is_templated(value)

    if not is_final(messages):
        return
    if not isinstance(messages, list | tuple):
        raise InvalidInput(
            f"messages must be a list such as [{_SHAPE}], not {type(messages).__name__}. A template for the "
            "whole list needs render_template_as_native_obj=True."
        )
    last_speaker = None
    for index, message in enumerate(messages):
        if not is_final(message):
            last_speaker = "user"
            continue
        if not isinstance(message, Mapping) or message.keys() != {"role", "content"}:
            raise InvalidInput(f"messages[{index}] must have a role and content and no more, as in {_SHAPE}.")
        role = message["role"] if is_final(message["role"]) else "user"
        if role not in _ROLES:
            raise InvalidInput(
                f"messages[{index}] has the role {role!r:.80}. Use one of {', '.join(_ROLES)}."
            )
        if message["content"] is None:
            raise InvalidInput(f"The content of messages[{index}] is None. Give it text.")
        if role != "system":
            last_speaker = role
    if last_speaker != "user":
        raise InvalidInput("messages must end with a user message, for the agent to answer.")


def read_messages(messages: Any) -> ParsedMessages:
    check_messages(messages, rendered=True)
    system = [str(message["content"]) for message in messages if message["role"] == "system"]
    *earlier, last = (message for message in messages if message["role"] != "system")
    history: list[ModelMessage] = [
        ModelRequest([UserPromptPart(_user_content(message["content"]))])
        if message["role"] == "user"
        else ModelResponse([TextPart(str(message["content"]))])
        for message in earlier
    ]
    return ParsedMessages(system, history, _user_content(last["content"]))


def _user_content(content: object) -> Any:
    """Pass on a list of texts and media. Anything else, such as natively rendered JSON, becomes text."""
    is_data = isinstance(content, list) and any(
        isinstance(item, Mapping | list | int | float) for item in content
    )
    return content if isinstance(content, list) and content and not is_data else str(content)
