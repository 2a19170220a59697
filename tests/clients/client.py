"""Makes tool calls through the official Python SDK, and prints what it saw as JSON.

usage: client.py CALLS [BRIDGE]    with FLOWLINK_URL and FLOWLINK_TOKEN set
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent


def connect(bridge: str | None) -> Client:
    if bridge:
        return Client(
            StdioServerParameters(command=bridge, args=["mcp"], env=dict(os.environ))
        )
    headers = {"Authorization": f"Bearer {os.environ['FLOWLINK_TOKEN']}"}
    http = httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False)
    return Client(streamable_http_client(os.environ["FLOWLINK_URL"], http_client=http))


async def main(calls: str, bridge: str | None = None) -> None:
    reports: list[float] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        reports.append(progress)

    async with connect(bridge) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        results = []
        for call in json.loads(calls):
            result = await client.call_tool(
                call["name"], call["arguments"], progress_callback=note
            )
            first = result.content[0]
            assert isinstance(first, TextContent)
            results.append({"isError": result.is_error, "text": first.text})
    print(json.dumps({"tools": tools, "results": results, "progress": len(reports)}))


asyncio.run(main(*sys.argv[1:]))
