"""Rules that stand in for a model in the examples. They know only what each request tells them."""

from __future__ import annotations

import json
import re

from dev.model_server import Call, Reply, Request

_NOTE = re.compile(r"^- \[\w+\] \([\d-]+\) (.+)$", re.MULTILINE)
_ERROR_CODE = re.compile(r"\b[A-Z]{2,}-\d+\b")
_ERROR_CLASS = re.compile(r"\b\w+(?:Error|Exception)\b")
_CAUSE = re.compile(r"caused by: *(.+)", re.IGNORECASE)
_OUTPUT = re.compile(r"^End of the output:(?:\n(.+))+", re.MULTILINE)
_REMEMBER = re.compile(r"\bremember (?:that|this:)\s(.+)", re.IGNORECASE)


def respond(request: Request) -> Reply:
    if "response_format" in request.body:
        # The messages before the last are the request's examples.
        return json.dumps({"lessons": _lessons(request.texts("user")[-1])})
    return answer if isinstance(answer := _decide(request), Call) else f"[offline stand-in] {answer}"


def _lessons(question: str) -> list[dict[str, str]]:
    """The answer to the learning request that follows a run. Old notes come before its record."""
    record = question.partition("<record>")[2]
    if wish := _REMEMBER.search(record):
        return [{"problem": "", "fix": wish[1]}]
    error = _ERROR_CODE.search(record) or _ERROR_CLASS.search(record)
    if error and (cause := _CAUSE.search(record)):
        return [{"problem": error[0], "fix": cause[0]}]
    return []


def _decide(request: Request) -> str | Call:
    if (last := request.messages[-1]).role == "tool":
        return f"This is new to me, so I called `remember`. {last.text}"
    question = request.texts("user")[-1]
    may_write = "remember" in request.tools
    if may_write and (wish := _REMEMBER.search(question)):
        return Call("remember", text=wish[1])
    if output := _OUTPUT.search(question):
        return f"Start from the last line of the output: {output[1]}"
    error = _ERROR_CODE.search(question) or _ERROR_CLASS.search(question)
    if not error:
        return 'I only know logs with an error in them, and "remember that ...".'
    if known := [note for note in _NOTE.findall(request.prompt) if error[0] in note]:
        return f"I have seen {error[0]} before. {known[0]}"
    if not (cause := _CAUSE.search(question)):
        return f"{error[0]} is new to me, and the log does not show its cause."
    # Like many real models, it does not think of saving this. `learn` does.
    return f"{error[0]} is caused by {cause[1]}"
