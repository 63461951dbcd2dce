"""The same routes with no server, for ``dag.test()`` and chat."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import httpx
from starlette.routing import Mount, Router
from starlette.types import Receive, Scope, Send

from airflow_agent_memory.api.app import create_app
from airflow_agent_memory.api.authentication import KNOWN_CALLER
from airflow_agent_memory.service.callers import Caller


def transport(caller: Caller | None = None) -> httpx.BaseTransport:
    """Calls act as ``caller``, or with none, as their ``Authorization`` header says."""
    return _InProcess(caller)


@cache
def _mounted() -> Router:
    return Router([Mount("/api/v1/settings/agent", create_app())])


class _InProcess(httpx.BaseTransport):
    def __init__(self, caller: Caller | None) -> None:
        self._caller = caller

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        # On a thread of its own, because this one may be running an event loop already.
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(asyncio.run, self._exchange(request)).result()

    async def _exchange(self, request: httpx.Request) -> httpx.Response:
        request.read()
        response = await httpx.ASGITransport(self._app).handle_async_request(request)
        return httpx.Response(response.status_code, headers=response.headers, content=await response.aread())

    async def _app(self, scope: Scope, receive: Receive, send: Send) -> None:
        await _mounted()({**scope, KNOWN_CALLER: self._caller}, receive, send)
