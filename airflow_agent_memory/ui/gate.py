"""
Middleware in front of our views: authentication, the CSRF check, the body's limits and the bulkhead.

Flask cannot do this. Airflow's WSGI bridge reads the whole body into memory first, and only the ASGI side
can identify the user under every auth manager.
"""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from contextlib import AsyncExitStack
from contextvars import ContextVar
from functools import partial

from fastapi import Request, Response
from fastapi.responses import JSONResponse, RedirectResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from airflow_agent_memory import settings
from airflow_agent_memory.api.authentication import authenticate
from airflow_agent_memory.api.bodies import SMALL_BYTES, GuardedRequest, declared_size
from airflow_agent_memory.api.errors import headers_for
from airflow_agent_memory.core.errors import AgentMemoryError, Forbidden, NotAuthenticated
from airflow_agent_memory.core.scope import Scope as MemoryScope
from airflow_agent_memory.service import bulkhead
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.ui import addresses

#: The CSRF check: our script sends this header, which a plain form or another site's script cannot.
CHANGE_HEADER = "X-Agent-Memory"

_SHORT_FORM_BYTES = settings.MB
_SLOW_SECTIONS = ("sync", "health", "erase")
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
        request, page = Request(scope, receive), path.removeprefix(_PREFIX).removeprefix("/")
        is_change = request.method not in ("GET", "HEAD")
        try:
            is_public = not is_change and page.startswith("static/")
            known = None if is_public else await _admit(request, is_change)
            async with AsyncExitStack() as held:
                body = b""
                if known and is_change:
                    body = await GuardedRequest(request, held, partial(_admit_body, request, known)).body()
                async with bulkhead.admitted(_claims(request, page, is_change, len(body))):
                    answer = await self._answer(scope, known, body)
        except AgentMemoryError as error:
            await _refusal(request, path, error, is_change)(scope, receive, send)
            return
        except ClientDisconnect:
            return
        # Only now, so that a slow reader keeps no place in the bulkhead.
        for message in answer:
            await send(message)

    async def _answer(self, scope: Scope, known: Caller | None, body: bytes) -> list[Message]:
        """Airflow's WSGI bridge runs the view in a thread of its own, which counts as one of ours."""
        messages: list[Message] = []
        unread = [body]

        async def whole_body() -> Message:
            if not unread:
                await asyncio.Event().wait()  # For a middleware that listens for a disconnect.
            return {"type": "http.request", "body": unread.pop()}

        async def collect(message: Message) -> None:
            messages.append(message)

        token = _caller.set(known)
        try:
            with bulkhead.time_limited():
                await self.app(scope, whole_body, collect)
        finally:
            _caller.reset(token)
        return messages


def _claims(request: Request, page: str, is_change: bool, body_bytes: int) -> bulkhead.Claims:
    """A page about a scope or an agent queues with the API's requests for it."""
    query, section = request.query_params, page.partition("/")[0]
    named = ((kind, query[kind]) for kind in ("agent", "shared") if kind in query)
    owner: Hashable = next(named, query.get("dag_id", ("pages", section)))
    if is_change and section != "preview":
        claims = bulkhead.writing(owner, query.get("path") or query.get("key"))
    else:
        claims = bulkhead.reading(owner)
    searches_many = bool(query.get("q")) and page in ("", "notes") and not query.get("key")
    is_slow = section in _SLOW_SECTIONS or page == "files/sql" or searches_many or body_bytes > SMALL_BYTES
    return [*claims, bulkhead.SLOW] if is_slow else claims


async def _admit(request: Request, is_change: bool) -> Caller:
    known = await authenticate(request)
    known.require_person("use the admin view")
    if is_change and CHANGE_HEADER not in request.headers:
        raise Forbidden("Only the admin view's own pages may make this change. Scripts can use the API.")
    return known


async def _admit_body(request: Request, known: Caller) -> tuple[int, str]:
    """
    Some forms name their target in the body, so a short one is read before its view checks the permission.

    A longer one needs the right to change the scope in its URL, or for agents and sync, global memory.
    """
    content_type = request.headers.get("Content-Type", "").lower()
    # Our script sends only multipart forms, of which Flask bounds the number of fields.
    if 0 < declared_size(request) <= _SHORT_FORM_BYTES or "urlencoded" in content_type:
        return _SHORT_FORM_BYTES, "Send less."
    if declared_size(request) or "Transfer-Encoding" in request.headers:
        target = MemoryScope.from_names({} if "agent" in request.query_params else request.query_params)
        await bulkhead.run(bulkhead.CHECKING, partial(known.require, "PUT", target))
    return most_body_bytes(), (
        f"A scope holds at most {settings.max_scope_bytes():,} bytes, and an agent's files "
        f"{settings.max_agent_bytes():,}. Send less, or raise {settings.max_scope_bytes} or "
        f"{settings.max_agent_bytes}."
    )


def _refusal(request: Request, path: str, error: AgentMemoryError, is_change: bool) -> Response:
    if (
        isinstance(error, NotAuthenticated)
        and not is_change
        and "text/html" in request.headers.get("Accept", "")
    ):
        here = addresses.airflow(path) + (f"?{request.url.query}" if request.url.query else "")
        return RedirectResponse(addresses.login(here))
    return JSONResponse({"code": error.code, "message": str(error)}, error.status, headers_for(error))
