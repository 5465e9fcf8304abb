"""Many tools at once, from an OpenAI-style `tools` array or from our own shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import transaction

from evalplatform import limits
from evalplatform.errors import Problem, Refused
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Role
from tools.kinds import KINDS, Config
from tools.library import ImplementationBody, ToolBody, save_implementation, save_tool
from tools.models import Store, Tool, ToolImplementation


class ImportedTool(ToolBody):
    implementation: Config | None = None


def create_tools(actor: Actor, data: Any) -> list[Tool]:
    """Create every tool or none. A store implementation may name its store by `store`, in place of `storeId`."""
    actor.require(Role.EDITOR)
    if not isinstance(data, list):
        raise Refused("Give the tools as a JSON array.", "tools")
    if len(data) > limits.TOOLS_PER_IMPORT:
        raise Refused(f"One import may hold at most {limits.TOOLS_PER_IMPORT:,} tools.", "tools")
    tools: dict[str, Tool] = {}
    with transaction.atomic():
        for index, entry in enumerate(data):
            with _blamed_on(index):
                body = ImportedTool.parse(_in_our_shape(actor, entry))
                if body.tool_name in tools:
                    raise Refused(f"Two tools are named {body.tool_name}.", "toolName")
                tools[body.tool_name] = _create(actor, body)
    return list(tools.values())


def _in_our_shape(actor: Actor, entry: Any) -> Any:
    if not isinstance(entry, dict):
        return entry
    config = entry.get("implementation")
    if isinstance(config, dict) and isinstance(name := config.get("store"), str):
        config = {key: value for key, value in config.items() if key != "store"} | {"storeId": _store_id(actor, name)}
    if "toolName" in entry:
        return entry | {"implementation": config}
    if entry.get("type", "function") != "function":
        raise Refused("Only tools of the type “function” can be imported.", "type")
    # Chat Completions nests the function; the Responses API does not.
    function = entry["function"] if isinstance(entry.get("function"), dict) else entry
    return {
        "toolName": function.get("name"),
        "description": function.get("description") or "",
        "parameters": function.get("parameters") or function.get("input_schema") or function.get("inputSchema") or {},
        "implementation": config,
    }


def _store_id(actor: Actor, name: str) -> int:
    if store := actor.visible(Store).filter(display_name=name).first():
        return store.pk
    raise Refused(f"This project has no store named “{name}”.", "implementation.store")


def _create(actor: Actor, body: ImportedTool) -> Tool:
    tool = Tool(project=actor.project)
    save_tool(tool, body)
    actor.audit("imported", tool)
    if config := body.implementation:
        named = ImplementationBody(display_name=KINDS[config.type].label, config=config)
        save_implementation(actor, ToolImplementation(tool=tool), named)
    return tool


@contextmanager
def _blamed_on(index: int) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        problems = [
            Problem(f"tools.{index}.{field}".rstrip("."), f"Tool {index + 1}: {message}")
            for field, message in refusal.problems
        ]
        raise Refused("; ".join(map(str, problems)), problems=problems) from None
