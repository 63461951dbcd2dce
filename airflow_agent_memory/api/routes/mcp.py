"""The address of the MCP server. It is checked and bounded as any other route is."""

import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cache
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse

from airflow_agent_memory.api import errors
from airflow_agent_memory.api.mcp.tools import Write
from airflow_agent_memory.api.routing import CallerDep, GuardedRoute, permission
from airflow_agent_memory.core.errors import AgentMemoryError, NotConfigured
from airflow_agent_memory.service import bulkhead
from airflow_agent_memory.service.callers import Caller

_JSON_RPC_SERVER_ERROR = -32000


class _McpRoute(GuardedRoute):
    """Makes an error a JSON-RPC error too. Of any other, the official client shows no message."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def explained(request: Request) -> Response:
            try:
                return await handle(request)
            except (AgentMemoryError, RequestValidationError) as error:
                plain = await errors.answer(request, error)
            body = json.loads(bytes(plain.body))
            rpc_error = {"code": _JSON_RPC_SERVER_ERROR, "message": body["message"]}
            del plain.headers["Content-Length"]
            body |= {"jsonrpc": "2.0", "id": None, "error": rpc_error}
            return JSONResponse(body, plain.status_code, plain.headers)

        return explained


router = APIRouter(route_class=_McpRoute, include_in_schema=False)


@router.post("/memory/mcp")
@permission(lambda caller, _: None)  # The body names the memory, and each tool checks the right to it.
async def mcp(request: Request, caller: CallerDep, write: Write = "direct") -> Response:
    with suppress(json.JSONDecodeError, UnicodeDecodeError):  # The SDK answers these in its own way.
        await request.json()  # For the bounds on its shape.
    respond = await bulkhead.run(bulkhead.reading("the MCP SDK"), _import_server)
    return await respond(request, caller, write)


@cache
def _import_server() -> Callable[[Request, Caller, Write], Awaitable[Response]]:
    """The import takes most of a second, so it is made on first use, and off the event loop."""
    try:
        from airflow_agent_memory.api.mcp.server import respond
    except ImportError as error:
        raise NotConfigured(
            f"MCP needs a package that is missing or too old ({error}). Install `airflow-agent-memory[mcp]` "
            "on the API servers, and restart them."
        ) from None
    return respond
