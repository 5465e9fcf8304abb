from datetime import datetime
from typing import Any

from django.http import HttpResponse
from django_filters import CharFilter, FilterSet

from evalplatform.api.base import Resource, verb
from evalplatform.values import JsonObject, Name, Value
from tools.imports import create_tools
from tools.kinds import Config
from tools.library import ImplementationBody, PersonaBody, ToolBody, delete_persona, save_implementation, save_tool
from tools.mcp_import import McpImport, import_from_mcp
from tools.models import Persona, Store, Tool, ToolImplementation
from tools.stores.library import StoreBody, StoreCollection, delete_store, download_response, save_store
from tools.trial import ToolOutcome, ToolTrial, try_implementation


class ToolReply(Value):
    id: int
    display_name: str
    tool_name: str
    description: str
    parameters: JsonObject
    default_implementation_id: int | None
    created_at: datetime


class ToolFilter(FilterSet):
    toolName = CharFilter("tool_name")


class Tools(Resource):
    """What a model may call. An implementation answers the calls."""

    path = collection = "tools"
    model = Tool
    body = ToolBody
    reply = ToolReply
    filterset = ToolFilter

    def present(self, obj: Tool) -> ToolReply:
        return ToolReply.model_validate(obj, from_attributes=True)

    def save(self, obj: Tool, body: ToolBody) -> None:
        save_tool(obj, body)


class ToolImport(Value):
    tools: list[JsonObject]


class ImportedTools(Value):
    tools: list[ToolReply]
    skipped: list[str] = []


@verb(Tools, "import", detail=False, body=ToolImport, reply=ImportedTools)
def import_tools(view: Tools, body: ToolImport) -> ImportedTools:
    """Create tools from an OpenAI-style array, or from tools in this API's shape. Each may have an `implementation`."""
    return ImportedTools(tools=list(map(view.present, create_tools(view.actor, body.tools))))


@verb(Tools, "importMcp", detail=False, body=McpImport, reply=ImportedTools)
def import_mcp(view: Tools, body: McpImport) -> ImportedTools:
    """Create a tool and an implementation for each tool of an MCP server, skipping those imported from it before."""
    tools, skipped = import_from_mcp(view.actor, body)
    return ImportedTools(tools=list(map(view.present, tools)), skipped=skipped)


class ImplementationReply(Value):
    id: int
    tool_id: int
    display_name: str
    config: Config
    live: bool


class ToolImplementations(Resource):
    """Ways to answer a tool's calls. A token is never shown; leave it out of `auth` to keep it."""

    path = "tools/{tool}/implementations"
    collection = "toolImplementations"
    model = ToolImplementation
    body = ImplementationBody
    reply = ImplementationReply

    def present(self, obj: ToolImplementation) -> ImplementationReply:
        return ImplementationReply.model_validate(obj, from_attributes=True)

    def save(self, obj: ToolImplementation, body: ImplementationBody) -> None:
        save_implementation(self.actor, obj, body)

    def merge(self, current: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        if isinstance(config := changes.get("config"), dict) and "type" not in config:
            changes = changes | {"config": current["config"] | config}
        return current | changes


@verb(ToolImplementations, "execute", body=ToolTrial, reply=ToolOutcome)
def execute(view: ToolImplementations, implementation: ToolImplementation, trial: ToolTrial) -> ToolOutcome:
    """Make one call. Calls with the same `sessionId` share one copy of a store, for a day."""
    return try_implementation(view.actor, implementation, trial)[0]


class StoreReply(Value):
    id: int
    display_name: Name
    collections: list[StoreCollection]
    created_at: datetime


class Stores(Resource):
    """JSON documents for store tools. Every conversation works on its own copy."""

    path = collection = "stores"
    model = Store
    body = StoreBody
    reply = StoreReply

    def present(self, obj: Store) -> StoreReply:
        return StoreReply.model_validate(obj, from_attributes=True)

    def save(self, obj: Store, body: StoreBody) -> None:
        save_store(obj, body)

    def remove(self, obj: Store) -> None:
        delete_store(obj)


@verb(Stores, "download", method="GET")
def download(view: Stores, store: Store) -> HttpResponse:
    """The store's document."""
    return download_response(store)


class PersonaReply(PersonaBody):
    id: int
    created_at: datetime


class Personas(Resource):
    """Reusable descriptions of the person that the simulated user plays."""

    path = collection = "personas"
    model = Persona
    body = PersonaBody
    reply = PersonaReply

    def present(self, obj: Persona) -> PersonaReply:
        return PersonaReply.model_validate(obj, from_attributes=True)

    def save(self, obj: Persona, body: PersonaBody) -> None:
        obj.display_name, obj.description = body.display_name, body.description
        obj.save()

    def remove(self, obj: Persona) -> None:
        delete_persona(obj)
