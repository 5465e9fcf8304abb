from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from pydantic import Field

from evalplatform.agents import versions
from evalplatform.agents.api.agents import SetupReply, WorkflowReply, setup_of
from evalplatform.agents.changes import ConfigChanges, apply_changes
from evalplatform.agents.config import AgentConfig, FrozenTool
from evalplatform.agents.diffs import DiffSection, config_diff
from evalplatform.agents.models import AgentVersion
from evalplatform.api.base import Resource, verb
from evalplatform.values import JsonObject, Value


class DraftBody(ConfigChanges):
    rationale: str | None = None


class PublishBody(Value):
    overwrite: bool = Field(False, description="Publish even though production has moved since the draft began.")


class VersionReply(SetupReply):
    id: int
    number: int | None
    base_version_id: int | None
    workflows: list[WorkflowReply]
    tools: list[FrozenTool] = Field(description="This version's own copies.")
    rationale: str
    evidence: list[JsonObject]
    diff: list[DiffSection] = Field(description="A draft's against production; a version's against the one before.")
    created_at: datetime
    published_at: datetime | None


class DraftReply(VersionReply):
    """`number` and `publishedAt` are null."""


def present_version(version: AgentVersion, compared_with: AgentConfig) -> VersionReply:
    config = version.config
    return VersionReply(
        id=version.pk,
        number=version.number,
        base_version_id=version.base_id,
        workflows=[WorkflowReply(**dict(workflow)) for workflow in config.workflows],
        tools=config.tools,
        rationale=version.rationale,
        evidence=version.evidence,
        diff=config_diff(compared_with, config),
        created_at=version.created_at,
        published_at=version.published_at,
        **setup_of(config),
    )


def _present_published(version: AgentVersion) -> VersionReply:
    return present_version(version, version.base.config if version.base else AgentConfig())


class Drafts(Resource):
    """Unpublished configurations. What a new draft leaves out is copied from production."""

    path = "agents/{agent}/drafts"
    collection = "drafts"
    model = AgentVersion
    body = DraftBody
    reply = DraftReply

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.filter(number=None)

    def present(self, obj: AgentVersion) -> VersionReply:
        return present_version(obj, self.parent.config)

    def current_body(self, obj: AgentVersion) -> dict[str, Any]:
        return {}

    def save(self, obj: AgentVersion, body: DraftBody) -> AgentVersion:
        def edit(config: AgentConfig) -> AgentConfig:
            return apply_changes(self.actor, self.parent, config, body)

        if obj.pk:
            return versions.edit_draft(self.actor, obj, edit, rationale=body.rationale)
        return versions.create_draft(self.actor, self.parent, edit(self.parent.config), rationale=body.rationale or "")

    def remove(self, obj: AgentVersion) -> None:
        versions.discard_draft(self.actor, obj)


@verb(Drafts, "publish", body=PublishBody, reply=VersionReply)
def publish(view: Drafts, draft: AgentVersion, body: PublishBody) -> VersionReply:
    """Make the draft the next version. 409 if production has moved since the draft began, unless `overwrite`."""
    return _present_published(versions.publish(view.actor, draft, overwrite=body.overwrite))


class Versions(Resource):
    """An agent's published versions, which never change."""

    path = "agents/{agent}/versions"
    collection = "versions"
    model = AgentVersion
    reply = VersionReply
    offers = ("list", "retrieve")

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.exclude(number=None).prefetch_related("base")

    def present(self, obj: AgentVersion) -> VersionReply:
        return _present_published(obj)


@verb(Versions, "rollback", reply=VersionReply)
def roll_back(view: Versions, version: AgentVersion) -> VersionReply:
    """Publish a copy of this version as the next one."""
    return _present_published(versions.roll_back(view.actor, version))
