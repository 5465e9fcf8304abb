"""Carries the MCP SDK's requests over the guarded connector, under the rules for any other live service."""

from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import httpx2
from httpx_aiohttp.httpx2 import AiohttpTransport

from evalplatform.llm.errors import FatalError
from evalplatform.llm.outbound import HttpReply
from tools import live
from tools.data import REPLY_LIMIT


class GuardedTransport(httpx2.AsyncBaseTransport):
    """The SDK turns every HTTP problem into the same few errors, so this one remembers what really happened."""

    def __init__(self, session: aiohttp.ClientSession, service: live.Service) -> None:
        # `verify` only spares it from loading certificates that it would not use: TLS is the session's business.
        self.inner = AiohttpTransport(client=session, verify=False)
        self.service = service
        self.fault: Exception | None = None
        self.refusal: HttpReply | None = None

    def forget(self) -> None:
        self.fault = self.refusal = None

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            # We have no use for the server's own notifications, and the stream would hold a connection open.
            return httpx2.Response(405)
        try:
            return await self._exchange(request)
        except (FatalError, live.Unanswered) as error:
            self.fault = self.fault or error
        except (httpx2.TransportError, aiohttp.ClientError) as error:
            unsent = isinstance(error.__cause__, (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError))
            self.fault = self.fault or (
                live.TurnedAway("The MCP server could not be reached.")
                if unsent and request.method == "POST"
                else live.Unanswered("The connection to the MCP server broke before a whole reply came.")
            )
        raise httpx2.TransportError("See the transport's fault.")

    async def _exchange(self, request: httpx2.Request) -> httpx2.Response:
        response = await self.inner.handle_async_request(request)
        response.headers.pop("content-encoding", None)  # we ask for none, and the limit counts the bytes as sent
        response.stream = _Bounded(response.stream, self)
        if response.is_success:
            return response
        try:
            reply = HttpReply(response.status_code, response.headers, await response.aread())
        finally:
            await response.aclose()
        if request.method == "POST":
            self.service.check_status(reply)
            self.refusal = reply
        elif reply.status < 400:  # the SDK would follow it
            raise live.Unanswered(self.service.describe(reply))
        return httpx2.Response(reply.status, headers=response.headers, content=reply.body)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any, transport: GuardedTransport) -> None:
        self.stream = stream
        self.transport = transport

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.stream:
            if (size := size + len(chunk)) > self.transport.service.max_bytes:
                self.transport.fault = live.Unanswered(f"The MCP server's reply is too large: {REPLY_LIMIT}.")
                raise httpx2.ReadError("See the transport's fault.")
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()
