"""Pages of workflows: production's, where saving publishes, and a draft's, where it does not."""

from typing import Any

from django.contrib import admin, messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents.admin.agents import id_in
from evalplatform.agents.admin.workflow_forms import WORKFLOW_FIELDS, WorkflowForm, WorkflowPicker
from evalplatform.agents.changes import with_workflow, without_workflow
from evalplatform.agents.inputs import rows_of
from evalplatform.agents.models import Agent, AgentVersion, Workflow
from evalplatform.agents.versions import edit_draft
from evalplatform.agents.workflows import remove_workflow, save_workflow


@admin.register(Workflow, site=site)
class WorkflowAdmin(ProjectAdmin):
    def changelist_view(self, request: AdminRequest, extra_context: Any = None) -> HttpResponse:
        picker = WorkflowPicker(request.actor, id_in(request, "agent"), id_in(request, "workflow"))
        if picker.workflow:
            return redirect(picker.workflow)
        context = {"picker": picker, "agent": picker.agent, "workflows": picker.workflows}
        return show(request, "agents/workflow_index.html", "Workflows", **context)

    def has_add_permission(self, request: AdminRequest, obj: object = None) -> bool:
        return False  # a workflow is added on its agent's page

    def delete_model(self, request: AdminRequest, obj: Any) -> None:
        remove_workflow(request.actor, obj)


@page(Agent, "workflows", tab="Workflows", order=20)
def workflows_tab(request: AdminRequest, agent: Agent) -> HttpResponse:
    workflows = agent.workflows.order_by("display_name", "pk")
    return show(request, "agents/workflows.html", str(agent), tabs_of=agent, agent=agent, workflows=workflows)


@page(Workflow, "change", tab="Definition", order=0)
def definition(request: AdminRequest, workflow: Workflow) -> HttpResponse:
    return show(
        request,
        "agents/workflow.html",
        str(workflow),
        tabs_of=workflow,
        workflow=workflow,
        inputs=rows_of(workflow.input_schema),
        agent=workflow.agent,
        picker=WorkflowPicker(request.actor, workflow.agent_id, workflow.pk),
    )


@page(Agent, "add_workflow", write=True, methods=["GET", "POST"])
def add(request: AdminRequest, agent: Agent) -> HttpResponse:
    return _edit_in_production(request, agent, None)


@page(Workflow, "edit", write=True, methods=["GET", "POST"])
def edit(request: AdminRequest, workflow: Workflow) -> HttpResponse:
    return _edit_in_production(request, workflow.agent, workflow)


def _edit_in_production(request: AdminRequest, agent: Agent, workflow: Workflow | None) -> HttpResponse:
    form = WorkflowForm(request.actor, workflow.freeze() if workflow else None, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form, WORKFLOW_FIELDS):
            saved = save_workflow(request.actor, agent, form.body(), workflow.pk if workflow else None)
            request.actor.audit("changed" if workflow else "created", saved)
            messages.success(request, f"The workflow is saved. {agent.production} of {agent} is in production.")
            return redirect(saved)
    title = f"Edit {workflow}" if workflow else f"Add a workflow to {agent}"
    intro = "Saving publishes the agent's next version."
    return show(request, "agents/workflow_form.html", title, form=form, intro=intro, submit="Save and publish")


@page(AgentVersion, "workflow", write=True, methods=["GET", "POST"])
def edit_in_draft(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    workflow_id = id_in(request, "workflow")
    workflow = next((workflow for workflow in draft.config.workflows if workflow.id == workflow_id), None)
    if workflow_id and not workflow:
        raise Http404
    form = WorkflowForm(request.actor, workflow, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form, WORKFLOW_FIELDS):
            edit_draft(
                request.actor, draft, lambda config: with_workflow(draft.agent, config, workflow_id, form.body())
            )
            request.actor.audit("changed", draft, "workflows")
            return redirect(draft)
    title = f"{draft}: {workflow.display_name if workflow else 'add a workflow'}"
    return show(request, "agents/workflow_form.html", title, form=form, submit="Save in the draft")


@page(AgentVersion, "remove_workflow", methods=["POST"])
def remove_from_draft(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    edit_draft(request.actor, draft, lambda config: without_workflow(config, id_in(request, "workflow") or 0))
    request.actor.audit("changed", draft, "workflows")
    return redirect(draft)
