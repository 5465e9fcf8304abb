"""The pages that start a run: of cases, of a workflow, or of an earlier run once more."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from cases.models import Case, Dataset
from evalplatform import limits
from evalplatform.admin.forms import refusals_shown_on, show_refusal
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.agents.models import Workflow
from evalplatform.bulk import id_list
from evalplatform.errors import Forbidden, Refused
from evalplatform.llm.catalog import resolve
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Owned
from evalplatform.values import Id
from judging.items import counted
from judging.models import Evaluator
from runs.admin.case_form import CaseRunForm, selected_ids
from runs.admin.links import home_of
from runs.admin.query import Query
from runs.admin.start_form import StartForm
from runs.admin.workflow_form import WorkflowRunForm
from runs.models import Run
from runs.planning import plan_run
from runs.reports.estimate import estimate
from runs.request import RunRequest
from runs.start import start_run
from tools.models import ToolImplementation


class StartQuery(Query):
    dataset: Id | None = None


@page(Run, "add", detail=False, write=True, methods=["GET", "POST"])
def configure_and_run(request: AdminRequest) -> HttpResponse:
    actor = request.actor
    if "nonce" in request.POST:
        form = CaseRunForm(actor, request.POST)
    elif request.method == "POST":
        form = _form_for_selection(actor, request.POST.get("selection", ""))
    elif pk := StartQuery.of(request).dataset:
        dataset = get_object_or_404(actor.visible(Dataset), pk=pk)
        form = _form_for_agent(actor, dataset, dataset=dataset.pk)
    else:
        form = CaseRunForm(actor)
    return _case_page(request, form)


def _form_for_selection(actor: Actor, selection: str) -> CaseRunForm:
    cases = actor.visible(Case).filter(pk__in=id_list(selected_ids(selection)))
    datasets = list(actor.visible(Dataset).filter(pk__in=cases.values("dataset")))
    if not datasets:
        raise Refused("Select at least one case.")
    if len({dataset.agent_id for dataset in datasets}) > 1:
        return CaseRunForm(actor, selection=selection)
    return _form_for_agent(actor, datasets[0], selection=selection)


def _form_for_agent(actor: Actor, of: Dataset, **initial: Any) -> CaseRunForm:
    # An agent that this user may not evaluate is not on offer, and the form would quietly run without it.
    if of.agent:
        actor.require_edit(of.agent)
    return CaseRunForm(actor, agent=of.agent_id, **initial)


@page(Workflow, "new_evaluation", write=True, methods=["GET", "POST"])
def new_evaluation(request: AdminRequest, workflow: Workflow) -> HttpResponse:
    return _workflow_page(request, WorkflowRunForm(request.actor, workflow, request.POST or None))


@page(Run, "again", write=True)
def run_again(request: AdminRequest, run: Run) -> HttpResponse:
    actor = request.actor
    if run.kind != Run.Kind.EVALUATION:
        raise Refused("Only an evaluation can be run again, not a draft check or recorded conversations.")
    earlier = RunRequest.model_validate(run.stored_request)
    _warn_of_what_is_gone(request, earlier)
    if earlier.workflow:
        if not (workflow := actor.visible(Workflow).filter(pk=earlier.workflow.workflow_id).first()):
            raise Refused("The workflow of this evaluation has been deleted.")
        return _workflow_page(request, WorkflowRunForm(actor, workflow, earlier=earlier))
    cases = {"dataset": earlier.dataset.dataset_id} if earlier.dataset else {"selection": _remaining(request, run)}
    return _case_page(request, CaseRunForm(actor, earlier=earlier, agent=run.agent_id, **cases))


def _warn_of_what_is_gone(request: AdminRequest, earlier: RunRequest) -> None:
    for spec in filter(None, [*earlier.models, earlier.judge, earlier.agentic_inference_config.user_model_spec]):
        try:
            resolve(request.actor, spec)
        except Refused as refusal:
            messages.warning(request, str(refusal))
    implementations = earlier.agentic_inference_config.tool_implementations
    chosen: dict[type[Owned], set[int]] = {
        Evaluator: {choice.evaluator_id for choice in earlier.evaluators},
        ToolImplementation: {choice.tool_implementation_id for choice in implementations},
    }
    for model, ids in chosen.items():
        if gone := len(ids) - request.actor.visible(model).filter(pk__in=ids).count():
            messages.warning(request, f"Deleted since that run: {counted(gone, str(model._meta.verbose_name))}.")


def _remaining(request: AdminRequest, run: Run) -> str:
    cases = request.actor.visible(Case).filter(pk__in=run.cases.values("case_id"))
    ids = list(cases.order_by("pk").values_list("pk", flat=True))
    if gone := run.cases.count() - len(ids):
        messages.warning(request, f"Left out, because they are not in the library: {gone:,} of this run's cases.")
    return ",".join(map(str, ids))


def _case_page(request: AdminRequest, form: CaseRunForm) -> HttpResponse:
    return _start_page(request, form, "runs/start/cases.html", "Configure and run", reverse("admin:runs_run_add"))


def _workflow_page(request: AdminRequest, form: WorkflowRunForm) -> HttpResponse:
    action = form.workflow.page_url("new_evaluation")
    return _start_page(request, form, "runs/start/workflow.html", "New evaluation", action)


def _start_page(request: AdminRequest, form: StartForm, template: str, title: str, action: str) -> HttpResponse:
    if "estimate" in request.GET:
        return _estimate(request, form)
    if "redraw" not in request.GET and form.is_valid():
        with refusals_shown_on(form, form.refusal_fields()):
            wanted = form.request()
            return redirect(home_of(start_run(request.actor, wanted, idempotency_key=form.idempotency_key(wanted))))
    return show(request, template, title, form=form, action=action, most_models=limits.MODELS_PER_RUN)


def _estimate(request: AdminRequest, form: StartForm) -> HttpResponse:
    forecast = None
    if form.is_valid():
        try:
            forecast = estimate(plan_run(request.actor, form.request()))
        except Forbidden:
            raise
        except Refused as refusal:
            show_refusal(form, refusal, form.refusal_fields())
    return render(request, "runs/start/estimate.html", {"form": form, "estimate": forecast})
