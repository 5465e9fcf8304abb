from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from django.db.models import Min, QuerySet
from django_filters import CharFilter, FilterSet
from pydantic import Field

from evalplatform.agents import versions
from evalplatform.agents.changes import SetupChanges, WorkflowBody, apply_changes
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.editors import name_editors
from evalplatform.agents.library import drifts
from evalplatform.agents.models import Agent, Workflow
from evalplatform.agents.workflows import remove_workflow, save_workflow
from evalplatform.api.base import Resource
from evalplatform.values import JsonObject, Name, Value


class AgentBody(SetupChanges):
    display_name: Name
    editors: list[str] | None = Field(None, description="Usernames. Only a project admin may change them.")


class SetupReply(Value):
    system_prompt: str
    tool_ids: list[int]
    tool_descriptions: dict[str, str]


class AgentReply(SetupReply):
    id: int
    display_name: str
    editors: list[str]
    dataset_id: int | None
    production_version_id: int | None
    production_version_number: int | None
    outdated_tool_ids: list[int] = Field(description="Changed in the library since production copied them.")
    created_at: datetime


def setup_of(config: AgentConfig) -> dict[str, Any]:
    return {
        "system_prompt": config.system_prompt,
        "tool_ids": [tool.id for tool in config.tools],
        "tool_descriptions": {
            tool.definition.name: tool.own_description for tool in config.tools if tool.own_description is not None
        },
    }


class NameFilter(FilterSet):
    displayName = CharFilter("display_name")


class Agents(Resource):
    """Agents. Creating one publishes version 1, and a change to its prompt or tools publishes the next."""

    path = collection = "agents"
    model = Agent
    body = AgentBody
    reply = AgentReply
    filterset = NameFilter

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.prefetch_related("production", "editors").annotate(dataset_id=Min("datasets"))

    def present(self, obj: Agent) -> AgentReply:
        return next(self.present_page([obj]))

    def present_page(self, objects: Sequence[Any]) -> Iterator[AgentReply]:
        for agent, drift in zip(objects, drifts(self.actor, [agent.config for agent in objects]), strict=True):
            yield AgentReply(
                id=agent.pk,
                display_name=agent.display_name,
                editors=sorted(user.username for user in agent.editors.all()),
                dataset_id=agent.dataset_id,
                production_version_id=agent.production_id,
                production_version_number=agent.production and agent.production.number,
                outdated_tool_ids=[tool.id for tool in drift.changed],
                created_at=agent.created_at,
                **setup_of(agent.config),
            )

    def current_body(self, obj: Agent) -> dict[str, Any]:
        return {"displayName": obj.display_name}

    def save(self, obj: Agent, body: AgentBody) -> Agent:
        if obj.pk:
            versions.publish_edit(self.actor, obj, lambda config: apply_changes(self.actor, obj, config, body))
            obj.display_name = body.display_name
            obj.save(update_fields=["display_name"])
        agent = obj if obj.pk else versions.create_configured_agent(self.actor, body.display_name, body)
        if body.editors is not None:
            name_editors(self.actor, agent, body.editors)
        return agent


class WorkflowReply(Value):
    id: int
    display_name: str
    instructions: str
    input_schema: JsonObject | None


class Workflows(Resource):
    """The workflows of an agent's production version. Every change publishes the next version."""

    path = "agents/{agent}/workflows"
    collection = "workflows"
    model = Workflow
    body = WorkflowBody
    reply = WorkflowReply
    filterset = NameFilter

    def present(self, obj: Workflow) -> WorkflowReply:
        return WorkflowReply(**dict(obj.freeze()))

    def save(self, obj: Workflow, body: WorkflowBody) -> Workflow:
        return save_workflow(self.actor, self.parent, body, obj.pk)

    def remove(self, obj: Workflow) -> None:
        remove_workflow(self.actor, obj)
