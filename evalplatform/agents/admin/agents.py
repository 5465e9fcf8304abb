"""The list of agents and an agent's Configuration tab."""

from typing import Any

from django.contrib import admin, messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils.html import format_html

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents import versions
from evalplatform.agents.admin.forms import SETUP_FIELDS, DraftForm, NewAgentForm, SettingsForm
from evalplatform.agents.changes import apply_changes
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.diffs import config_diff
from evalplatform.agents.editors import name_editors
from evalplatform.agents.library import drift, drifts
from evalplatform.agents.models import Agent, AgentVersion
from evalplatform.teams.access import Actor
from evalplatform.values import Id, Value


class ChosenId(Value):
    id: Id | None


def id_in(request: AdminRequest, name: str) -> int | None:
    """An id from the form or the query string."""
    return ChosenId.parse({"id": request.POST.get(name) or request.GET.get(name) or None}).id


@admin.register(Agent, site=site)
class AgentAdmin(ProjectAdmin):
    empty_hint = "An agent is a system prompt with its tools."
    list_display = ["display_name", "in_production", "created_at"]
    list_select_related = ["production"]
    search_fields = ["display_name"]

    def get_changelist_instance(self, request: AdminRequest) -> Any:
        changelist = super().get_changelist_instance(request)
        agents = changelist.result_list
        for agent, moved in zip(agents, drifts(request.actor, [agent.config for agent in agents]), strict=True):
            agent.is_outdated = bool(moved.changed)
        return changelist

    @admin.display(description="production")
    def in_production(self, agent: Any) -> str:
        badge = ' <span class="badge warn">Tools changed in the library</span>' if agent.is_outdated else ""
        return format_html("{}" + badge, agent.production)

    def get_deleted_objects(self, objs: Any, request: AdminRequest) -> tuple[list, dict, set, list]:
        names, *rest = super().get_deleted_objects(objs, request)
        lost = "with its versions, workflows, cases and conversations. Its evaluations are kept."
        return [f"{name}, {lost}" for name in names], *rest  # type: ignore[return-value]


@page(Agent, "add", detail=False, write=True, methods=["GET", "POST"])
def add(request: AdminRequest) -> HttpResponse:
    form = NewAgentForm(request.actor, AgentConfig(), request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form, SETUP_FIELDS):
            agent = versions.create_configured_agent(request.actor, form.cleaned_data["display_name"], form.changes())
            request.actor.audit("created", agent)
            return redirect(agent)
    return show(request, "agents/setup_form.html", "Add agent", form=form, submit="Create agent")


@page(Agent, "change", tab="Configuration", order=0)
def configuration(request: AdminRequest, agent: Agent) -> HttpResponse:
    return show(
        request,
        "agents/configuration.html",
        str(agent),
        tabs_of=agent,
        agent=agent,
        config=agent.config,
        editors=agent.editors.order_by("username"),
        draft_count=agent.versions.filter(number=None).count(),
        **library_changes(request.actor, agent.config),
    )


def library_changes(actor: Actor, config: AgentConfig) -> dict[str, Any]:
    """The context of agents/library_changes.html."""
    moved = drift(actor, config)
    return {"drift": moved, "drift_diff": config_diff(config, moved.refreshed)}


@page(Agent, "edit", write=True, methods=["GET", "POST"])
def edit(request: AdminRequest, agent: Agent) -> HttpResponse:
    actor = request.actor
    # The form remembers the version that it showed, so a colleague's later one is never undone without asking.
    base = get_object_or_404(agent.versions.exclude(number=None), pk=id_in(request, "base") or agent.production_id)
    form = DraftForm(actor, base.config, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form, SETUP_FIELDS):
            config = apply_changes(actor, agent, base.config, form.changes())
            if "publish" in request.POST and config == base.config:
                messages.info(request, "Nothing was changed, so there is no new version.")
                return redirect(agent)
            draft = versions.create_draft(actor, agent, config, rationale=form.cleaned_data["rationale"], base=base)
            actor.audit("created", draft)
            return _publish_or_ask(request, draft) if "publish" in request.POST else redirect(draft)
    return show(request, "agents/setup_form.html", f"Edit {agent}", form=form, base=base, back=agent)


def _publish_or_ask(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    try:
        return announce(request, versions.publish(request.actor, draft))
    except versions.StaleBase:
        return redirect(draft.page_url("publish"))


def announce(request: AdminRequest, version: AgentVersion) -> HttpResponse:
    messages.success(request, f"{version} is now in production. New evaluations use it.")
    return redirect(version.agent)


@page(Agent, "refresh_tools", methods=["POST"])
def refresh_tools(request: AdminRequest, agent: Agent) -> HttpResponse:
    rationale = "Took the library's changes to its tools."
    version = versions.publish_edit(
        request.actor, agent, lambda config: drift(request.actor, config).refreshed, rationale=rationale
    )
    return announce(request, version)


@page(Agent, "settings", write=True, methods=["GET", "POST"])
def settings(request: AdminRequest, agent: Agent) -> HttpResponse:
    form = SettingsForm(request.actor, agent, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form, {"editors": "editors"}):
            if "editors" in form.fields:
                name_editors(request.actor, agent, form.cleaned_data["editors"])
            if "display_name" in form.changed_data:
                agent.display_name = form.cleaned_data["display_name"]
                agent.save(update_fields=["display_name"])
                request.actor.audit("changed", agent, "name")
            return redirect(agent)
    return show(request, "admin/form_page.html", f"Settings of {agent}", form=form, submit="Save")
