"""A server on loopback that speaks OpenAI's chat completions protocol, for stand-in models."""

from __future__ import annotations

import json
import re
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from dev.processes import LOOPBACK

MODEL_NAME = "offline-stand-in"
_USAGE = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}


@dataclass(frozen=True)
class Message:
    role: str
    text: str


@dataclass(frozen=True)
class Request:
    """
    What the model was sent.

    :param body: The JSON, as it came.
    """

    body: dict[str, Any]

    @property
    def messages(self) -> list[Message]:
        return [Message(item["role"], _text_of(item.get("content"))) for item in self.body["messages"]]

    @property
    def tools(self) -> list[str]:
        return [tool["function"]["name"] for tool in self.body.get("tools", [])]

    def texts(self, *roles: str) -> list[str]:
        return [message.text for message in self.messages if message.role in roles]

    @property
    def prompt(self) -> str:
        """All that the system and the user said."""
        return "\n".join(self.texts("system", "developer", "user"))


class Call:
    """A reply that calls a tool, such as ``Call("remember", text="...")``."""

    def __init__(self, tool: str, /, **arguments: Any) -> None:
        self.function = {"name": tool, "arguments": json.dumps(arguments)}


@dataclass(frozen=True)
class Failure:
    """A reply that is an HTTP error. Clients retry 5xx, but not 400."""

    status: int = 400
    message: str = "The stand-in model was told to fail."


# An iterator gives the pieces of a streamed text one by one. If it raises, the connection drops.
Reply = str | Iterator[str] | Call | Sequence[Call] | Failure


class ModelServer:
    """
    Serves while it is entered.

    :param respond: Answers each request, in a thread of its own.
    """

    def __init__(self, respond: Callable[[Request], Reply]) -> None:
        class Handler(_Handler):
            def do_POST(self) -> None:
                request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                with suppress(ConnectionError):
                    self.send_reply(respond(request), stream=bool(request.body.get("stream")))

        self._server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
        self.url = f"http://{LOOPBACK}:{self._server.server_port}/v1"

    @property
    def connection(self) -> str:
        """The Airflow connection that leads here, as JSON."""
        return local_connection(self.url, MODEL_NAME)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


def local_connection(base_url: str, model: str) -> str:
    """The Airflow connection, as JSON, to an OpenAI-compatible server that needs no key."""
    # With no key in the connection, the client would send the one in the environment.
    fields = {"conn_type": "pydanticai", "host": base_url, "password": "unused-by-a-local-model"}
    return json.dumps({**fields, "extra": {"model": f"openai-chat:{model}"}})


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def send_reply(self, reply: Reply, *, stream: bool) -> None:
        if isinstance(reply, Failure):
            self._send_json(reply.status, {"error": {"message": reply.message}})
        elif isinstance(reply, str | Iterator):
            pieces = re.split(r"(?<= )", reply) if isinstance(reply, str) else reply
            if stream:
                self._stream(({"content": piece} for piece in pieces), "stop")
            else:
                self._complete({"content": "".join(pieces)}, "stop")
        else:
            calls = [
                {
                    "index": index,
                    "id": f"call_{uuid.uuid4().hex}",
                    "type": "function",
                    "function": call.function,
                }
                for index, call in enumerate([reply] if isinstance(reply, Call) else reply)
            ]
            if stream:
                self._stream(iter([{"tool_calls": calls}]), "tool_calls")
            else:
                self._complete({"tool_calls": calls}, "tool_calls")

    def log_message(self, *_: Any) -> None:
        pass

    def _complete(self, message: dict[str, Any], reason: str) -> None:
        choice = {"message": {"role": "assistant", **message}, "finish_reason": reason}
        self._send_json(200, _envelope("chat.completion", choice, usage=_USAGE))

    def _stream(self, deltas: Iterator[dict[str, Any]], reason: str) -> None:
        self._begin(200, "text/event-stream", {"Transfer-Encoding": "chunked"})
        kind = "chat.completion.chunk"
        for delta in deltas:
            self._send_event(json.dumps(_envelope(kind, {"delta": {"role": "assistant", **delta}})))
        self._send_event(json.dumps(_envelope(kind, {"delta": {}, "finish_reason": reason}, usage=_USAGE)))
        self._send_event("[DONE]")
        self.wfile.write(b"0\r\n\r\n")

    def _send_event(self, data: str) -> None:
        event = f"data: {data}\n\n".encode()
        self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))

    def _send_json(self, status: int, body: dict[str, Any]) -> None:
        data = json.dumps(body).encode()
        self._begin(status, "application/json", {"Content-Length": str(len(data))})
        self.wfile.write(data)

    def _begin(self, status: int, content_type: str, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": content_type, "Connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()


def _envelope(kind: str, choice: dict[str, Any], **more: Any) -> dict[str, Any]:
    choices = [{"index": 0, **choice}]
    return {"id": "stand-in", "object": kind, "created": 1, "model": MODEL_NAME, "choices": choices, **more}


def _text_of(content: str | list[dict[str, Any]] | None) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "") for part in content)
    return content or ""
