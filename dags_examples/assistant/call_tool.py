"""
Calls one MCP tool with the official client, as a coding assistant would. It needs `pip install mcp`.

    AIRFLOW_TOKEN=... python call_tool.py https://airflow.example.com recall query="late feed" dag_id=etl
"""

import asyncio
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def call(airflow, tool, *arguments):
    url = f"{airflow.rstrip('/')}/api/v1/settings/agent/memory/mcp"
    headers = {"Authorization": f"Bearer {os.environ['AIRFLOW_TOKEN']}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        return await client.call_tool(tool, dict(argument.split("=", 1) for argument in arguments))


result = asyncio.run(call(*sys.argv[1:]))
print(result.content[0].text)
sys.exit(result.is_error)
