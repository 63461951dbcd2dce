"""A coding assistant: the official MCP client, behind plain calls."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


class Assistant:
    """In the ``mode`` ``auto`` it speaks the newest protocol, and in ``legacy`` begins with a handshake."""

    def __init__(self, url, token, transport, mode="auto"):
        self.url, self.transport, self.mode = url, transport, mode
        self.headers = {"Authorization": f"Bearer {token}"}

    @asynccontextmanager
    async def connected(self):
        async with (
            httpx2.AsyncClient(headers=self.headers, transport=self.transport, timeout=120) as http,
            Client(streamable_http_client(self.url, http_client=http), mode=self.mode) as client,
        ):
            yield client

    def tools(self):
        return {tool.name: tool for tool in self._run(lambda client: client.list_tools()).tools}

    def call(self, tool, **arguments):
        """The answer, parsed if it is JSON."""
        text = self._text(tool, arguments, is_error=False)
        return json.loads(text) if text.startswith("{") else text

    def refusal(self, tool, **arguments):
        return self._text(tool, arguments, is_error=True)

    def _text(self, tool, arguments, is_error):
        result = self._run(lambda client: client.call_tool(tool, arguments))
        (content,) = result.content
        assert result.is_error == is_error, content.text
        return content.text

    def _run(self, use):
        async def session():
            async with self.connected() as client:
                return await use(client)

        return asyncio.run(session())
