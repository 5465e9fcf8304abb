"""Edits to an agent's configuration, as admin, API and self-evolution express them."""

from collections import Counter
from typing import Annotated

from pydantic import AfterValidator, Field

from evalplatform import limits
from evalplatform.agents.config import AgentConfig, FrozenTool, FrozenWorkflow
from evalplatform.agents.library import copy_tools
from evalplatform.agents.models import Agent, Workflow
from evalplatform.errors import Refused
from evalplatform.schemas import JsonSchema
from evalplatform.teams.access import Actor
from evalplatform.values import FilledText, Id, JsonObject, Name, Value


def _of_an_object(schema: JsonObject) -> JsonObject:
    if schema.get("type", "object") != "object":
        raise ValueError("A workflow's inputs are named, so the schema's type must be “object”.")
    return schema


class WorkflowBody(Value):
    display_name: Name
    instructions: FilledText
    input_schema: Annotated[JsonSchema, AfterValidator(_of_an_object)] | None = None


class WorkflowEntry(WorkflowBody):
    id: Id | None = Field(None, description="Without it, the workflow of the same name, or else a new one.")


class SetupChanges(Value):
    system_prompt: str | None = None
    tool_ids: list[Id] | None = Field(None, max_length=limits.TOOLS_PER_AGENT)
    refresh_tools: bool = Field(True, description="Copy the tools in toolIds afresh, even those already held.")
    tool_descriptions: dict[str, str | None] = Field(
        default_factory=dict, description="By tool name or id. null goes back to the library's description."
    )


class ConfigChanges(SetupChanges):
    """What is left out stays as it is."""

    workflows: list[WorkflowEntry] | None = Field(None, max_length=limits.WORKFLOWS_PER_AGENT)


def apply_changes(actor: Actor, agent: Agent, config: AgentConfig, changes: SetupChanges) -> AgentConfig:
    """Call it in a transaction: a new workflow gets its id here."""
    tools, workflows = config.tools, config.workflows
    if changes.tool_ids is not None:
        tools = copy_tools(actor, changes.tool_ids, tools, refresh=changes.refresh_tools)
    if repeated := [name for name, count in Counter(tool.definition.name for tool in tools).items() if count > 1]:
        raise Refused(f"Two of these tools are named “{repeated[0]}”. A model could not tell them apart.", "toolIds")
    if isinstance(changes, ConfigChanges) and changes.workflows is not None:
        workflows = _identified(agent, workflows, changes.workflows)
    return AgentConfig(
        system_prompt=config.system_prompt if changes.system_prompt is None else changes.system_prompt,
        tools=_described(tools, changes.tool_descriptions),
        workflows=workflows,
    )


def with_workflow(agent: Agent, config: AgentConfig, workflow_id: int | None, body: WorkflowBody) -> AgentConfig:
    """`config` with that workflow replaced, or with a new one at the end."""
    workflows = {workflow.id: workflow for workflow in config.workflows}
    if workflow_id and workflow_id not in workflows:
        raise Refused("This workflow has been removed from the agent.")
    if not workflow_id and len(workflows) >= limits.WORKFLOWS_PER_AGENT:
        raise Refused(f"An agent may have at most {limits.WORKFLOWS_PER_AGENT:,} workflows.")
    workflow = _frozen(agent, workflow_id, body)
    return config.model_copy(update={"workflows": list((workflows | {workflow.id: workflow}).values())})


def without_workflow(config: AgentConfig, workflow_id: int) -> AgentConfig:
    return config.model_copy(update={"workflows": [kept for kept in config.workflows if kept.id != workflow_id]})


def _described(tools: list[FrozenTool], descriptions: dict[str, str | None]) -> list[FrozenTool]:
    tools = list(tools)
    positions = {key: position for position, tool in enumerate(tools) for key in (tool.definition.name, str(tool.id))}
    for key, description in descriptions.items():
        if key not in positions:
            raise Refused(f"The agent has no tool “{key}”.", "toolDescriptions")
        tools[positions[key]] = tools[positions[key]].described(description)
    return tools


def _identified(agent: Agent, held: list[FrozenWorkflow], entries: list[WorkflowEntry]) -> list[FrozenWorkflow]:
    free = set(Workflow.of_any_version.filter(agent=agent).values_list("pk", flat=True))
    for position, entry in enumerate(entries):
        if entry.id and entry.id not in free:
            message = f"Workflow {entry.id} is listed twice, or is not this agent's."
            raise Refused(message, f"workflows.{position}.id")
        free.discard(entry.id)
    by_name = {workflow.display_name: workflow.id for workflow in held if workflow.id in free}
    return [_frozen(agent, entry.id or by_name.pop(entry.display_name, None), entry) for entry in entries]


def _frozen(agent: Agent, workflow_id: int | None, body: WorkflowBody) -> FrozenWorkflow:
    fields = {name: getattr(body, name) for name in WorkflowBody.model_fields}
    workflow_id = workflow_id or Workflow.of_any_version.create(agent=agent, in_production=False, **fields).pk
    return FrozenWorkflow(id=workflow_id, **fields)
