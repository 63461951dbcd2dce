"""An httpx transport that calls the FastAPI app directly, with no server, for ``dag.test()`` and chat."""

from __future__ import annotations

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
from starlette.routing import Mount, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from airflow_agent_memory.api.authentication import KNOWN_CALLER
from airflow_agent_memory.service.callers import Caller


class InProcessTransport(httpx.BaseTransport):
    """Requests act as ``caller``. With None, they are authenticated by their ``Authorization`` header."""

    def __init__(self, app: ASGIApp, caller: Caller | None) -> None:
        self._mounted = Router([Mount("/api/v1/settings/agent", app)])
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
        await self._mounted({**scope, KNOWN_CALLER: self._caller}, receive, send)
