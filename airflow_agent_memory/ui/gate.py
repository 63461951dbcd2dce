"""
Middleware in front of our views: authentication, the CSRF check and a limit on the body's size.

Flask cannot do this. Airflow's WSGI bridge reads the whole body into memory first, and only the ASGI side
can identify the user under every auth manager.
"""

from __future__ import annotations

from contextvars import ContextVar

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from airflow_agent_memory import settings
from airflow_agent_memory.api.authentication import authenticate
from airflow_agent_memory.core.errors import AgentMemoryError, Forbidden, LimitExceeded, NotAuthenticated
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.ui import addresses

#: The CSRF check: our script sends this header, which a plain form or another site's script cannot.
CHANGE_HEADER = "X-Agent-Memory"

_PREFIX = addresses.FLASK_MOUNT + addresses.ROUTE_BASE
_caller: ContextVar[Caller | None] = ContextVar("agent_memory_caller", default=None)


def caller() -> Caller:
    """The user of the current request."""
    if (known := _caller.get()) is None:
        raise NotAuthenticated("Sign in to Airflow.")
    return known


def most_body_bytes() -> int:
    # The editor sends a document twice, as it was and as it is, and browsers lengthen its line endings.
    return max(3 * settings.max_scope_bytes(), settings.max_agent_bytes()) + settings.MB


class Gate:
    """ASGI middleware. Requests for anything but our pages pass untouched."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope.get("path", "").removeprefix(scope.get("root_path", ""))
        if scope["type"] != "http" or not f"{path}/".startswith(f"{_PREFIX}/"):
            await self.app(scope, receive, send)
            return
        request = Request(scope, receive)
        is_change = request.method not in ("GET", "HEAD")
        try:
            is_public = not is_change and path.startswith(f"{_PREFIX}/static/")
            known = None if is_public else await _admit(request, is_change)
            body = await _bounded_body(request) if is_change else b""
        except AgentMemoryError as error:
            await _refusal(request, path, error, is_change)(scope, receive, send)
            return
        except ClientDisconnect:
            return

        async def whole_body() -> Message:
            return {"type": "http.request", "body": body}

        token = _caller.set(known)
        try:
            await self.app(scope, whole_body, send)
        finally:
            _caller.reset(token)


async def _admit(request: Request, is_change: bool) -> Caller:
    known = await authenticate(request)
    known.require_person("use the admin view")
    if is_change and CHANGE_HEADER not in request.headers:
        raise Forbidden("Only the admin view's own pages may make this change. Scripts can use the API.")
    return known


async def _bounded_body(request: Request) -> bytes:
    most = most_body_bytes()
    too_large = LimitExceeded(
        f"That is too large: a scope holds at most {settings.max_scope_bytes():,} bytes, and an agent's "
        f"files {settings.max_agent_bytes():,}. Send less, or raise {settings.max_scope_bytes} or "
        f"{settings.max_agent_bytes}."
    )
    declared = request.headers.get("Content-Length", "")
    if declared.isdecimal() and int(declared) > most:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most:
            raise too_large
    return bytes(body)


def _refusal(request: Request, path: str, error: AgentMemoryError, is_change: bool) -> Response:
    if (
        isinstance(error, NotAuthenticated)
        and not is_change
        and "text/html" in request.headers.get("Accept", "")
    ):
        here = addresses.airflow(path) + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse(addresses.login(here))
    return JSONResponse({"code": error.code, "message": str(error)}, error.status)
