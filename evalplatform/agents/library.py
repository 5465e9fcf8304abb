"""A version's copies of tools, and the library that they came from."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from django.apps import apps
from django.db.models import QuerySet

from evalplatform.agents.config import AgentConfig, FrozenTool
from evalplatform.errors import Refused
from evalplatform.teams.access import Actor


class Drift(NamedTuple):
    """How the library has moved since a version copied from it."""

    changed: list[FrozenTool]  # the version's copies
    deleted: list[FrozenTool]
    refreshed: AgentConfig  # the version as it would be with fresh copies


def library_tools(actor: Actor) -> QuerySet[Any]:
    tools = actor.visible(apps.get_model("tools", "Tool"))
    return tools.select_related("default_implementation__tool__project", "default_implementation__store")


def copy_tools(actor: Actor, ids: Sequence[int], held: Sequence[FrozenTool], *, refresh: bool) -> list[FrozenTool]:
    """A tool in `held` keeps the agent's own description, and its whole copy if the library no longer has it."""
    copies = {tool.id: tool for tool in held}
    wanted = [pk for pk in ids if refresh or pk not in copies]
    for tool in library_tools(actor).filter(pk__in=wanted):
        copies[tool.pk] = tool.freeze().described(copies[tool.pk].own_description if tool.pk in copies else None)
    if missing := [pk for pk in ids if pk not in copies]:
        raise Refused(f"This project has no tool with id {missing[0]}.", "toolIds")
    return [copies[pk] for pk in dict.fromkeys(ids)]


def drift(actor: Actor, config: AgentConfig) -> Drift:
    return drifts(actor, [config])[0]


def drifts(actor: Actor, configs: Sequence[AgentConfig]) -> list[Drift]:
    ids = {tool.id for config in configs for tool in config.tools}
    fresh = {tool.pk: _copy_if_usable(tool) for tool in library_tools(actor).filter(pk__in=ids)}
    return [_drift(config, fresh) for config in configs]


def _copy_if_usable(tool: Any) -> FrozenTool | None:
    try:
        return tool.freeze()
    except Refused:
        return None  # there is nothing to offer until the tool is repaired


def _drift(config: AgentConfig, fresh: dict[int, FrozenTool | None]) -> Drift:
    tools = [(fresh.get(tool.id) or tool).described(tool.own_description) for tool in config.tools]
    # The library's description does not matter to an agent that has its own.
    changed = [
        old
        for old, new in zip(config.tools, tools, strict=True)
        if (old.definition, old.implementation) != (new.definition, new.implementation)
    ]
    deleted = [tool for tool in config.tools if tool.id not in fresh]
    return Drift(changed, deleted, config.model_copy(update={"tools": tools}))
