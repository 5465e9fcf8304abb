"""An agent's history, and the pages of one draft or published version."""

from typing import Any

from django.contrib import admin, messages
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import F
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents import versions
from evalplatform.agents.admin.agents import announce, id_in, library_changes
from evalplatform.agents.admin.forms import SETUP_FIELDS, DraftForm
from evalplatform.agents.changes import apply_changes
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.diffs import config_diff
from evalplatform.agents.library import drift
from evalplatform.agents.models import Agent, AgentVersion

_PER_PAGE = 50


class ReachedThroughAgent(ProjectAdmin):
    """For rows that only their own pages may make, change or delete."""

    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:agents_agent_changelist")

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission


admin.register(AgentVersion, site=site)(ReachedThroughAgent)


@page(Agent, "versions", tab="Versions", order=40)
def history(request: AdminRequest, agent: Agent) -> HttpResponse:
    rows = agent.versions.select_related("created_by", "published_by").defer("stored_config", "evidence")
    listed = Paginator(rows.order_by(F("number").desc(nulls_first=True), "-pk"), _PER_PAGE)
    shown = listed.get_page(request.GET.get("page"))
    return show(request, "agents/versions.html", str(agent), tabs_of=agent, agent=agent, versions=shown)


@page(AgentVersion, "change")
def version_page(request: AdminRequest, version: AgentVersion) -> HttpResponse:
    agent = version.agent
    compared = agent.production if version.is_draft else version.base
    return show(
        request,
        "agents/version.html",
        f"{agent}: {version}",
        agent=agent,
        version=version,
        config=version.config,
        compared=compared,
        diff=config_diff(compared.config if compared else AgentConfig(), version.config),
        **(library_changes(request.actor, version.config) if version.is_draft else {}),
    )


@page(AgentVersion, "edit", write=True, methods=["GET", "POST"])
def edit(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    actor = request.actor
    if request.method == "GET" and not draft.is_draft:
        return redirect(draft)
    form = DraftForm(actor, draft.config, request.POST or None, initial={"rationale": draft.rationale})
    if form.is_valid():
        with refusals_shown_on(form, SETUP_FIELDS):
            versions.edit_draft(
                actor,
                draft,
                lambda config: apply_changes(actor, draft.agent, config, form.changes()),
                rationale=form.cleaned_data["rationale"],
            )
            actor.audit("changed", draft)
            return redirect(draft)
    title = f"{draft.agent}: edit {str(draft).lower()}"
    return show(request, "agents/setup_form.html", title, form=form, submit="Save draft", back=draft)


@page(AgentVersion, "refresh_tools", methods=["POST"])
def refresh_tools(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    versions.edit_draft(request.actor, draft, lambda config: drift(request.actor, config).refreshed)
    request.actor.audit("changed", draft, "tools")
    return redirect(draft)


@page(AgentVersion, "publish", write=True, methods=["GET", "POST"])
def publish(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    if request.method == "POST":
        try:
            return announce(request, _publish_over(request, draft, id_in(request, "replaces") or draft.base_id))
        except versions.StaleBase:
            return redirect(draft.page_url("publish"))
    agent = draft.agent
    if not draft.is_draft or draft.base_id == agent.production_id:
        return redirect(draft)
    undone = config_diff(draft.base.config if draft.base else AgentConfig(), agent.config)
    return show(request, "agents/publish.html", "Publish anyway?", agent=agent, version=draft, diff=undone)


@transaction.atomic
def _publish_over(request: AdminRequest, draft: AgentVersion, replaces: int | None) -> AgentVersion:
    """The person agreed to replace one particular version, not whatever is in production by now."""
    version = versions.publish(request.actor, draft, overwrite=True)
    if version.base_id != replaces:
        raise versions.StaleBase("Production has moved.")
    return version


@page(AgentVersion, "discard", methods=["POST"])
@transaction.atomic
def discard(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    request.actor.audit("deleted", draft)
    versions.discard_draft(request.actor, draft)
    messages.success(request, "The draft is discarded.")
    return redirect(draft.agent.page_url("versions"))


@page(AgentVersion, "roll_back", methods=["POST"])
def roll_back(request: AdminRequest, version: AgentVersion) -> HttpResponse:
    return announce(request, versions.roll_back(request.actor, version))
