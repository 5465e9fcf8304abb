"""The rules for saving tools, their implementations and personas."""

from django.db.models import RestrictedError
from pydantic import Field, field_validator

from evalplatform.errors import Conflict, Refused
from evalplatform.llm.messages import ToolName
from evalplatform.schemas import JsonSchema
from evalplatform.teams.access import Actor
from evalplatform.values import Body, Id, JsonObject, Name, Value
from tools.kinds import Config
from tools.models import Persona, Tool, ToolImplementation, no_parameters


class ToolBody(Body):
    display_name: Name | None = None
    tool_name: ToolName
    description: str = ""
    parameters: JsonSchema = Field(default_factory=no_parameters)
    default_implementation_id: Id | None = None

    @field_validator("parameters")
    @classmethod
    def _describes_an_object(cls, schema: JsonObject) -> JsonObject:
        if schema.get("type", "object") != "object":
            raise ValueError("A tool's arguments are a JSON object, so the schema's type must be \"object\".")
        return {"type": "object", **schema} if schema else no_parameters()


class ImplementationBody(Value):
    display_name: Name
    config: Config


class PersonaBody(Value):
    display_name: Name
    description: str = Field(pattern=r"\S")


def save_tool(tool: Tool, body: ToolBody) -> None:
    default = body.default_implementation_id
    if default and not (tool.pk and tool.implementations.filter(pk=default).exists()):
        raise Refused(f"This tool has no implementation with id {default}.", "defaultImplementationId")
    tool.display_name = body.display_name or body.tool_name
    tool.tool_name, tool.description, tool.parameters = body.tool_name, body.description, body.parameters
    tool.default_implementation_id = default
    tool.save()


def save_implementation(actor: Actor, implementation: ToolImplementation, body: ImplementationBody) -> None:
    """A tool's first implementation becomes its default."""
    tool, config = implementation.tool, body.config
    is_first = not tool.implementations.exists()
    implementation.store = None
    if not config.live:
        implementation.secret = None
    config.attach(actor, implementation)
    implementation.display_name, implementation.kind = body.display_name, config.type
    implementation.stored_config = config.model_dump()
    implementation.__dict__.pop("config", None)
    implementation.save()
    if is_first:
        tool.default_implementation = implementation
        tool.save(update_fields=["default_implementation"])


def delete_persona(persona: Persona) -> None:
    try:
        persona.delete()
    except RestrictedError as error:
        count = len(error.restricted_objects)
        raise Conflict(f"“{persona}” is the persona of {count} case(s), so it cannot be deleted.") from None
