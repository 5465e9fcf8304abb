"""One session with an MCP server. Importing the SDK is slow, so this module is loaded only when it is needed."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx2
import mcp_types as types
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from evalplatform import jsontext, limits
from evalplatform.llm.caller import Caller
from evalplatform.llm.outbound import CONNECT_SECONDS
from evalplatform.values import JsonObject
from tools import live
from tools.data import json_or_text
from tools.errors import ToolFailure, ToolRefusal
from tools.mcp_transport import GuardedTransport

_GOODBYE_SECONDS = 1  # Stop has to end a conversation within two
_REFUSALS = (types.INVALID_PARAMS, types.METHOD_NOT_FOUND)

# The SDK logs replies that it cannot parse, and a reply may echo the token.
for _name in ("mcp.client", "client"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class _HandshakeRefused(live.Unanswered):
    pass


async def connect(caller: Caller, service: live.Service) -> McpConnection:
    """Raises Unanswered or FatalError."""

    async def attempt() -> McpConnection:
        # Only the handshake gives a conversation a session of its own, so the sessionless protocol comes second.
        with suppress(_HandshakeRefused):
            return await McpConnection(caller, service).open("legacy")
        caller.watch.before_call()
        return await McpConnection(caller, service).open("auto")

    return await live.with_retries(attempt, caller.watch, idempotent=False)


class McpConnection:
    def __init__(self, caller: Caller, service: live.Service) -> None:
        self.service = service
        self.transport = GuardedTransport(caller.gateway.session, service)
        self.http = httpx2.AsyncClient(
            transport=self.transport,
            headers={**service.headers, "Accept-Encoding": "identity"},
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            trust_env=False,
        )
        self._closing = asyncio.Event()

    async def open(self, mode: str) -> McpConnection:
        opened: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        # The SDK's task groups cancel the task that entered them, so they get one of their own.
        self._holder = asyncio.create_task(self._hold(mode, opened))
        try:
            async with self._exchange(self.service.seconds):
                self.client = await opened
        except ToolRefusal as refusal:
            raise _HandshakeRefused(f"The MCP server did not open a session. {refusal}") from None
        finally:
            if not hasattr(self, "client"):
                self._holder.cancel()
        return self

    async def _hold(self, mode: str, opened: asyncio.Future[Client]) -> None:
        streams = streamable_http_client(
            self.service.url, http_client=self.http, max_sse_event_size=None, keep_open_on_network_error=True
        )
        try:
            async with Client(streams, mode=mode, validate_tool_results=False) as client:
                opened.set_result(client)
                await self._closing.wait()
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if not opened.done():
                opened.set_exception(cause)

    async def call_tool(self, name: str, arguments: JsonObject, seconds: float) -> Any:
        """Raises ToolRefusal, ToolFailure, Unanswered or FatalError."""
        async with self._exchange(seconds):
            result = await self.client.call_tool(name, arguments)
        if result.content or result.structured_content is None:
            text = "\n".join(map(_text_of, result.content))
        else:
            text = jsontext.readable(result.structured_content)
        if result.is_error:
            raise ToolRefusal(self.service.without_key(text))
        return json_or_text(self.service.as_answer(text))

    async def list_tools(self) -> list[JsonObject]:
        """In the shape that `create_tools` takes."""
        tools: list[JsonObject] = []
        cursor = None
        while len(tools) <= limits.TOOLS_PER_IMPORT:
            async with self._exchange(self.service.seconds):
                page = await self.client.list_tools(cursor=cursor)
            tools += map(_importable, page.tools)
            if not (cursor := page.next_cursor):
                break
        return jsontext.loads(self.service.as_answer(jsontext.readable(tools)))

    async def close(self) -> None:
        self._closing.set()
        try:
            await asyncio.wait([self._holder], timeout=_GOODBYE_SECONDS)
        finally:
            self._holder.cancel()

    @asynccontextmanager
    async def _exchange(self, seconds: float) -> AsyncIterator[None]:
        self.transport.forget()
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise live.Unanswered(f"The MCP server did not answer within {seconds:g} s.") from None
        except Exception as error:
            raise self.transport.fault or self._explained(error) from None

    def _explained(self, error: Exception) -> Exception:
        refusal = self.transport.refusal
        # The specification says 404, but servers built from the TypeScript SDK's example answer 400.
        if isinstance(error, SessionNotFoundError) or (
            refusal and hasattr(self, "client") and refusal.status == 400 and b"session" in refusal.body.lower()
        ):
            return ToolFailure("The MCP session was lost: the server no longer knows it.")
        if refusal:
            return ToolRefusal(self.service.describe(refusal))
        if isinstance(error, ConnectionClosedError):
            return live.Unanswered("The connection to the MCP server closed before a whole reply came.")
        if not isinstance(error, MCPError) or error.code == types.PARSE_ERROR:
            return live.Unanswered("The server's reply does not follow the MCP protocol.")
        message = f"MCP error {error.code}: {self.service.without_key(error.message)}"
        return ToolRefusal(message) if error.code in _REFUSALS else live.Unanswered(message)


def _text_of(block: types.ContentBlock) -> str:
    if isinstance(block, types.TextContent):
        return block.text
    if isinstance(block, types.EmbeddedResource) and isinstance(block.resource, types.TextResourceContents):
        return block.resource.text
    if isinstance(block, types.ResourceLink):
        return str(block.uri)
    return f"[{block.type} content, not shown]"


def _importable(tool: types.Tool) -> JsonObject:
    return {
        "displayName": (tool.title or tool.name)[: limits.NAME_LENGTH],
        "toolName": re.sub(r"[^A-Za-z0-9_-]|^(?=[0-9-])", "_", tool.name)[:64],  # MCP allows names that models do not
        "description": tool.description or "",
        "parameters": tool.input_schema,
        "implementation": {"remoteName": tool.name},
    }
