"""A tool on a real MCP server. A conversation's calls to one server share one session."""

from typing import TYPE_CHECKING, Any, Literal

from evalplatform.llm.outbound import HttpUrl
from evalplatform.values import JsonObject, Name
from tools import live
from tools.errors import ToolFailure
from tools.kinds.base import Answerer, Invocation, LiveConfig
lazy from tools.mcp_client import McpConnection, connect

if TYPE_CHECKING:
    from tools.toolbox import ToolSession


class McpConfig(LiveConfig):
    type: Literal["mcp"]
    server_url: HttpUrl
    remote_name: Name | None = None  # the tool's name on the server, if it differs

    @property
    def url(self) -> str:
        return self.server_url


class Mcp(Answerer):
    may_repeat = False  # even an idempotent call: its session went down with the worker

    def configure(self, config: JsonObject) -> None:
        self.config = McpConfig.model_validate(config)

    async def answer(self, session: ToolSession, invocation: Invocation) -> Any:
        service = self.config.service("MCP server", session.id, session.caller.key(self.secret_id))
        name = self.config.remote_name or self.definition.name
        try:
            connection = await self._connection(session, service)
            return await live.with_retries(
                lambda: connection.call_tool(name, invocation.arguments, service.seconds),
                session.caller.watch,
                idempotent=self.config.idempotent,
            )
        except live.Unanswered as error:
            raise ToolFailure(f"{self.definition.name}: {error}") from None

    async def _connection(self, session: ToolSession, service: live.Service) -> McpConnection:
        # Tools with different tokens act as different people, so they do not share a session.
        if (key := (service.url, *service.headers.items())) not in session.mcp_connections:
            opened = session.state.setdefault("mcp", [])
            if service.url in opened and not any(url == service.url for url, *_ in session.mcp_connections):
                raise ToolFailure(f"{self.definition.name}: the MCP session was lost when the worker restarted.")
            session.mcp_connections[key] = await connect(session.caller, service)
            opened.append(service.url)
        return session.mcp_connections[key]
