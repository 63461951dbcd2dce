"""What a run was told by others, which is all that a lesson may quote."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator, Sequence

from pydantic_ai.messages import ModelMessage, ModelResponse, ToolReturnPart

from airflow_agent_memory.core.notes.lessons import Source

_MOST_TOOL_RESULTS = 20
_SHORTEST_ECHO = 20
# A prompt may hold notes through the macro. Learning from those would only copy memory.
_NOTES_BLOCK = re.compile(r"<agent_memory>.*?(?:</agent_memory>|\Z)", re.DOTALL)


def without_notes(prompt: str) -> str:
    return _NOTES_BLOCK.sub("", prompt).strip()


def tool_results(messages: Sequence[ModelMessage], ignored_tools: Collection[str]) -> list[Source]:
    """The latest results of the task's own tools, without what they only repeat of the model's arguments."""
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
                continue  # The errors of the model's own arguments.
            text = _as_lines(part.model_response_str())
            for argument in arguments:
                text = text.replace(argument, "[...]")
            results.append(Source("tool", text))
    return [result for result in dict.fromkeys(results) if result.text.strip()][-_MOST_TOOL_RESULTS:]


def _could_be_quoted(argument: str) -> bool:
    """A name or a number that a result repeats is no claim, and the result may need it to make sense."""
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
