"""Answers one MCP request with the official SDK. Nothing outlives the request, so any replica can serve."""

from __future__ import annotations

import inspect
import logging
from functools import cache, partial
from typing import Any

import anyio
from fastapi import Request, Response
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic import ValidationError
from pydantic_core import to_json
from starlette.datastructures import Headers
from starlette.types import Message

from airflow_agent_memory import __version__
from airflow_agent_memory.api.mcp.tools import INSTRUCTIONS, TOOLS, Answer, Tool, Write
from airflow_agent_memory.core.errors import AgentMemoryError, Forbidden, InvalidInput
from airflow_agent_memory.service import bulkhead, metrics
from airflow_agent_memory.service.callers import Caller

log = logging.getLogger(__name__)
# They would report a start and a shutdown for every request.
for _name in ("mcp.server.streamable_http_manager", "mcp.server.streamable_http"):
    logging.getLogger(_name).setLevel(logging.WARNING)


async def respond(request: Request, caller: Caller, write: Write) -> Response:
    server: Server[Any] = Server(
        "airflow-agent-memory",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=partial(_list_tools, write),
        on_call_tool=partial(_call_tool, caller, write),
    )
    unread: list[Message] = [{"type": "http.request", "body": await request.body()}]
    sent: list[Message] = []

    async def receive() -> Message:
        # Told that the client has left, the SDK would free a call's claims while its thread still runs.
        if not unread:
            await anyio.sleep_forever()
        return unread.pop()

    async def send(message: Message) -> None:
        sent.append(message)

    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(request.scope, receive, send)
    start, *parts = sent
    body = b"".join(part.get("body", b"") for part in parts)
    return Response(body, start["status"], Headers(raw=list(start.get("headers", ()))))


async def _list_tools(
    write: Write, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    offered = [name for name, tool in TOOLS.items() if not (tool.changes_memory and write == "off")]
    return types.ListToolsResult(tools=[_described(name) for name in offered])


@cache
def _described(name: str) -> types.Tool:
    tool = TOOLS[name]
    schema = tool.model_json_schema()
    for part in (schema, *schema["properties"].values()):
        del part["title"]
    del schema["description"]
    return types.Tool(
        name=name,
        description=" ".join(str(inspect.getdoc(tool)).split()),
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=not tool.changes_memory, open_world_hint=False),
    )


async def _call_tool(
    caller: Caller, write: Write, context: ServerRequestContext[Any], params: types.CallToolRequestParams
) -> types.CallToolResult:
    """A refusal is a result, not a protocol error, so that the assistant reads it and can go on."""
    try:
        tool = _parse(params.name, params.arguments or {}, write)
        return _result(await bulkhead.run(tool.claims(caller), partial(tool.run, caller, write)))
    except AgentMemoryError as error:
        if error.status < 500:
            metrics.count("refusals", code=error.code)
        return _result(str(error), is_error=True)
    except Exception:
        log.exception("An MCP tool of agent memory failed.")
        return _result("Agent memory failed unexpectedly. The API server's log has the cause.", is_error=True)


def _parse(name: str, arguments: dict[str, Any], write: Write) -> Tool:
    if (tool := TOOLS.get(name)) is None:
        raise InvalidInput(f"There is no tool {name[:60]!r}. List the tools to see their names.")
    if tool.changes_memory and write == "off":
        raise Forbidden("Memory is read only here, since this server's address has write=off.")
    try:
        return tool.model_validate(arguments)
    except ValidationError as error:
        # pydantic's own text repeats the values, which may be secrets.
        problems = " ".join(f"{one['loc'][0]!r:.60}: {one['msg']}." for one in error.errors()[:5])
        raise InvalidInput(f"{problems} {name} takes: {', '.join(tool.model_fields)}.") from None


def _result(answer: Answer, *, is_error: bool = False) -> types.CallToolResult:
    text = answer if isinstance(answer, str) else to_json(answer).decode()
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)], is_error=is_error)
