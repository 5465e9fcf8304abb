"""Drafts and publishing. Every change holds the agent's row lock, so two at once take turns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from django.db import transaction
from django.utils import timezone

from evalplatform import jsontext
from evalplatform.agents.changes import SetupChanges, apply_changes
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.models import Agent, AgentVersion, Workflow
from evalplatform.errors import Conflict, Refused
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Role, Secret
from evalplatform.values import JsonObject

Edit = Callable[[AgentConfig], AgentConfig]


class StaleBase(Conflict):
    """Publishing would undo what was published after the draft began."""


def create_agent(actor: Actor, display_name: str, system_prompt: str = "", tool_ids: Sequence[int] = ()) -> Agent:
    return create_configured_agent(
        actor, display_name, SetupChanges(system_prompt=system_prompt, tool_ids=list(tool_ids))
    )


@transaction.atomic
def create_configured_agent(actor: Actor, display_name: str, setup: SetupChanges) -> Agent:
    actor.require(Role.EDITOR)
    agent = Agent.objects.create(project=actor.project, display_name=display_name)
    publish_edit(actor, agent, lambda config: apply_changes(actor, agent, config, setup))
    return agent


def create_draft(
    actor: Actor,
    agent: Agent,
    config: AgentConfig,
    *,
    rationale: str = "",
    evidence: Sequence[JsonObject] = (),
    base: AgentVersion | None = None,
) -> AgentVersion:
    """`base` is the version that `config` was made from: by default `agent.production` as the caller loaded it."""
    base = base or agent.production
    with _locked(actor, agent):
        draft = AgentVersion(
            agent=agent, base=base, rationale=rationale, evidence=list(evidence), created_by=actor.user
        )
        return _store(draft, config)


def edit_draft(actor: Actor, draft: AgentVersion, edit: Edit, *, rationale: str | None = None) -> AgentVersion:
    with _unpublished(actor, draft):
        config = edit(draft.config)
        if not _same(config, draft.config):
            draft.edited_at = timezone.now()
        if rationale is not None:
            draft.rationale = rationale
        return _store(draft, config)


def discard_draft(actor: Actor, draft: AgentVersion) -> None:
    with _unpublished(actor, draft):
        draft.delete()


def publish(actor: Actor, draft: AgentVersion, *, overwrite: bool = False) -> AgentVersion:
    """Make the draft the next version. `overwrite` accepts that production has moved since the draft began."""
    with _unpublished(actor, draft) as agent:
        if draft.base_id != agent.production_id and not overwrite:
            raise StaleBase(
                f"{agent.production} was published after this draft began, and publishing the draft would undo its "
                "changes. To go ahead, set overwrite.",
                "overwrite",
            )
        return _release(actor, agent, draft)


def publish_edit(actor: Actor, agent: Agent, edit: Edit, *, rationale: str = "") -> AgentVersion:
    """Publish `edit(production's config)` as the next version, unless that changes nothing."""
    with _locked(actor, agent):
        config = edit(agent.config)
        if agent.production and _same(config, agent.config):
            return agent.production
        version = AgentVersion(agent=agent, rationale=rationale, created_by=actor.user)
        return _release(actor, agent, _store(version, config))


def roll_back(actor: Actor, version: AgentVersion) -> AgentVersion:
    """Publish a copy of an earlier version, so that the history only ever grows."""
    if version.is_draft:
        raise Refused("Only a published version can be rolled back to.")

    def restore(current: AgentConfig) -> AgentConfig:
        if _same(current, version.config):
            raise Conflict(f"Production is already the same as version {version.number}.")
        return version.config

    return publish_edit(actor, version.agent, restore, rationale=f"Rolled back to version {version.number}.")


@contextmanager
def _locked(actor: Actor, agent: Agent) -> Iterator[None]:
    """Inside, `agent.production` is current."""
    with transaction.atomic():
        actor.require_edit(agent)
        agent.refresh_from_db(fields=["production"], from_queryset=Agent.objects.select_for_update(no_key=True))
        yield


@contextmanager
def _unpublished(actor: Actor, draft: AgentVersion) -> Iterator[Agent]:
    """Inside, `draft` is current and still a draft."""
    agent = draft.agent
    with _locked(actor, agent):
        try:
            draft.refresh_from_db()
        except AgentVersion.DoesNotExist:
            raise Conflict("This draft has been discarded.") from None
        if not draft.is_draft:
            raise Conflict(f"This was published as version {draft.number}, and a published version never changes.")
        draft.agent, draft.config = agent, AgentConfig.model_validate(draft.stored_config)
        yield agent


def _same(one: AgentConfig, other: AgentConfig) -> bool:
    # As text, because the order of a schema's properties is the order of a form's fields.
    return jsontext.dumps(one.stored()) == jsontext.dumps(other.stored())


def _store(version: AgentVersion, config: AgentConfig) -> AgentVersion:
    version.config, version.stored_config = config, config.stored()
    version.save()
    version.secrets.set(Secret.objects.filter(pk__in=config.secret_ids()))
    return version


def _release(actor: Actor, agent: Agent, version: AgentVersion) -> AgentVersion:
    version.base = agent.production
    version.number = (agent.production.number or 0) + 1 if agent.production else 1
    version.published_by, version.published_at = actor.user, timezone.now()
    version.save(update_fields=["base", "number", "published_by", "published_at"])
    agent.production = version
    agent.save(update_fields=["production"])
    _mirror_workflows(agent, version.config)
    actor.audit("published", agent, str(version))
    return version


def _mirror_workflows(agent: Agent, config: AgentConfig) -> None:
    agent.workflows.update(in_production=False)
    rows = [Workflow(in_production=True, **dict(workflow)) for workflow in config.workflows]
    columns = ["display_name", "instructions", "input_schema", "in_production"]
    Workflow.of_any_version.filter(agent=agent).bulk_update(rows, columns)
