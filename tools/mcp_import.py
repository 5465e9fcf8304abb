"""Importing the tools that an MCP server lists."""

import asyncio
from uuid import uuid4

from evalplatform.errors import Refused
from evalplatform.llm.caller import Caller
from evalplatform.llm.errors import FatalError
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.outbound import HttpUrl
from evalplatform.teams.access import Actor
from evalplatform.teams.vault import checked_key
from evalplatform.values import JsonObject, Value
from tools import live
from tools.errors import ToolFailure, ToolRefusal
from tools.imports import create_tools
from tools.kinds.mcp import McpConfig
from tools.models import Tool, ToolImplementation
from tools.trial import WAIT_SECONDS
lazy from tools.mcp_client import connect


class McpImport(Value):
    server_url: HttpUrl
    auth: live.ServiceAuth | None = None


def import_from_mcp(actor: Actor, request: McpImport) -> tuple[list[Tool], list[str]]:
    """The new tools, and the names of those already imported from this server. Call it outside any transaction."""
    config = McpConfig(type="mcp", server_url=request.server_url, auth=request.auth)
    key = checked_key(request.auth.token or "", "auth.token") if request.auth else ""
    try:
        listed = asyncio.run(_list_tools(config.service("MCP server", uuid4().hex, key)))
    except (live.Unanswered, ToolRefusal, ToolFailure, FatalError) as error:
        raise Refused(str(error), "serverUrl") from None
    except TimeoutError:
        raise Refused(f"The server did not list its tools within {WAIT_SECONDS} seconds.", "serverUrl") from None
    if not listed:
        raise Refused("The server lists no tools.", "serverUrl")
    existing = actor.visible(ToolImplementation).filter(kind="mcp").select_related("tool")
    known = {each.tool.tool_name for each in existing if each.config.server_url == request.server_url}
    new = [
        tool | {"implementation": config.model_copy(update={"remote_name": tool["implementation"]["remoteName"]})}
        for tool in listed
        if tool["toolName"] not in known
    ]
    return create_tools(actor, new), [tool["toolName"] for tool in listed if tool["toolName"] in known]


async def _list_tools(service: live.Service) -> list[JsonObject]:
    async with asyncio.timeout(WAIT_SECONDS), Gateway() as gateway:
        connection = await connect(Caller(gateway, {}), service)
        try:
            return await connection.list_tools()
        finally:
            await connection.close()
