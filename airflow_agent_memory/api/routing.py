"""The route class of every route, so that a new one is authenticated and size-limited by default."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from starlette.types import Message

from airflow_agent_memory.api.authentication import authenticate
from airflow_agent_memory.api.query import refuse_unknown_parameters
from airflow_agent_memory.core.errors import LimitExceeded
from airflow_agent_memory.service.callers import Caller
from airflow_agent_memory.settings import MB, Setting

Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])

_DEFAULT_BODY_BYTES = 2 * MB
_body_limits: dict[Callable[..., Any], tuple[Setting[int], int]] = {}
_limiting_own_body: set[Callable[..., Any]] = set()


def body_limit(setting: Setting[int], escaping: int) -> Callable[[Endpoint], Endpoint]:
    """Limit a route's body to a setting times ``escaping``, the most JSON bytes per character or byte."""

    def register(endpoint: Endpoint) -> Endpoint:
        _body_limits[endpoint] = (setting, escaping)
        return endpoint

    return register


def limits_own_body(endpoint: Endpoint) -> Endpoint:
    """Exempt a route that streams its body and enforces the size limit itself."""
    _limiting_own_body.add(endpoint)
    return endpoint


class GuardedRoute(APIRoute):
    """Checks the caller, the query and the body's size. FastAPI would read the body before any of that."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            request.state.caller = await authenticate(request)
            refuse_unknown_parameters(request, self.endpoint)
            response = await handle(_bounded(request, self.endpoint))
            response.headers.setdefault("Cache-Control", "no-store")
            response.headers["X-Content-Type-Options"] = "nosniff"
            if request.method == "GET" and "ETag" not in response.headers and hasattr(response, "body"):
                response.headers["ETag"] = f'"{hashlib.blake2b(response.body, digest_size=12).hexdigest()}"'
            return response

        return guarded


def new_router(tag: str) -> APIRouter:
    return APIRouter(route_class=GuardedRoute, tags=[tag])


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


CallerDep = Annotated[Caller, Depends(_caller)]


def _bounded(request: Request, endpoint: Callable[..., Any]) -> Request:
    if request.method == "GET" or endpoint in _limiting_own_body:
        return request
    if endpoint in _body_limits:
        setting, escaping = _body_limits[endpoint]
        most = setting() * escaping + 64 * 1024
        way_out = f"Its content may be at most {setting():,}; send less, or raise {setting}."
    else:
        most, way_out = _DEFAULT_BODY_BYTES, "Send less."
    too_large = LimitExceeded(
        f"The request's body is larger than this route's limit of {most:,} bytes. {way_out}"
    )
    declared = request.headers.get("Content-Length", "")
    if declared.isdecimal() and int(declared) > most:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > most:
            raise too_large
        return message

    return Request(request.scope, receive)
