"""The pages that start self-evolution and follow it."""

from django.contrib import admin
from django.http import HttpResponse
from django.shortcuts import redirect

from evalplatform.admin.forms import refusals_shown_on, show_refusal
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.agents.admin.versions import ReachedThroughAgent
from evalplatform.agents.models import Agent, AgentVersion, Feedback
from evalplatform.errors import Refused
from evalplatform.llm.targets import ModelSpec
from runs.evolution.bench import default_request, source_run
from runs.evolution.checking import CheckRequest, start_check
from runs.evolution.evidence import EvidenceChoice, choose_evidence
from runs.evolution.forms import FIELDS, CheckForm, GroupingForm, ImproveForm, WriterForm, bench_initial
from runs.evolution.improving import ImproveRequest, start_improving
from runs.evolution.modes import default_model, start_grouping
from runs.evolution.proposing import EvolveRequest, start_evolving
from runs.evolution.rounds import present_improvement
from runs.evolution.seen import Origin, origin_and_seen
from runs.models import Improvement, Result, Run

_LISTED = 20

admin.register(Improvement, site=site)(ReachedThroughAgent)


@page(Agent, "evolution", tab="Self-evolution", order=45)
def overview(request: AdminRequest, agent: Agent) -> HttpResponse:
    improvements = Improvement.objects.filter(agent=agent).select_related("operation", "draft").defer("stored_plan")
    complaints = Feedback.objects.filter(conversation__agent=agent, positive=False).select_related("conversation")
    return show(
        request,
        "evolution/overview.html",
        str(agent),
        tabs_of=agent,
        agent=agent,
        run=agent.runs.exclude(kind=Run.Kind.DRAFT_CHECK).order_by("pk").last(),
        complaints=complaints.defer("conversation__messages").order_by("-pk")[:_LISTED],
        drafts=agent.versions.filter(number=None).defer("stored_config", "evidence").order_by("-pk")[:_LISTED],
        improvements=improvements.order_by("-pk")[:_LISTED],
    )


@page(Agent, "evolve", write=True, methods=["GET", "POST"])
def evolve(request: AdminRequest, agent: Agent) -> HttpResponse:
    """Evidence arrives by a link or from another page's checkboxes. Only this page's own button starts the work."""
    actor, given = request.actor, request.POST or request.GET
    choice = EvidenceChoice.parse(
        {
            "resultIds": given.getlist("result"),
            "feedbackIds": given.getlist("feedback"),
            "evaluationId": given.get("evaluation") or None,
            "modelIndex": given.get("model_index") or None,
        }
    )
    evidence = choose_evidence(actor, agent, choice)
    first = Result.objects.filter(pk__in=evidence.result_ids).order_by("pk").first()
    writer = _usual_writer(first.run if first else source_run(agent, Origin()))
    form = WriterForm(actor, request.POST if "start" in request.POST else None, initial={"model": writer})
    if form.is_valid():
        with refusals_shown_on(form, FIELDS):
            return redirect(start_evolving(actor, agent, EvolveRequest.parse(dict(choice) | form.cleaned_data)))
    context = {"agent": agent, "choice": choice, "evidence": evidence}
    return show(request, "evolution/evolve.html", f"Self-evolution of {agent}", form=form, **context)


@page(AgentVersion, "check", write=True, methods=["GET", "POST"])
def check(request: AdminRequest, draft: AgentVersion) -> HttpResponse:
    if request.method == "GET" and not draft.is_draft:
        return redirect(draft)
    actor, (origin, _) = request.actor, origin_and_seen(draft)
    source = source_run(draft.agent, origin)
    form = CheckForm(actor, request.POST or None, initial=bench_initial(default_request(actor, source, origin)))
    if form.is_valid():
        try:
            return redirect(start_check(actor, draft, CheckRequest.parse(form.body())))
        except Refused as refusal:
            show_refusal(form, refusal, FIELDS)
    title = f"{draft.agent}: check {str(draft).lower()}"
    return show(request, "evolution/check_form.html", title, form=form, source=source, submit="Start the check")


@page(Agent, "improve", write=True, methods=["GET", "POST"])
def improve(request: AdminRequest, agent: Agent) -> HttpResponse:
    actor, source = request.actor, source_run(agent, Origin())
    initial = bench_initial(default_request(actor, source, Origin())) | {"model": _usual_writer(source)}
    form = ImproveForm(actor, request.POST or None, initial=initial)
    if form.is_valid():
        try:
            return redirect(start_improving(actor, agent, ImproveRequest.parse(form.body())).result_url)
        except Refused as refusal:
            show_refusal(form, refusal, FIELDS)
    title = f"Improve {agent} automatically"
    return show(request, "evolution/improve_form.html", title, form=form, source=source, submit="Start improving")


@page(Improvement, "change")
def improvement_page(request: AdminRequest, improvement: Improvement) -> HttpResponse:
    context = {"row": improvement, "improvement": present_improvement(improvement), "operation": improvement.operation}
    return show(request, "evolution/improvement.html", f"{improvement.agent}: {str(improvement).lower()}", **context)


@page(Run, "failure_modes", write=True, methods=["GET", "POST"])
def find_failure_modes(request: AdminRequest, run: Run) -> HttpResponse:
    form = GroupingForm(request.actor, request.POST or None, initial={"model": default_model(run).spec})
    if form.is_valid():
        with refusals_shown_on(form, FIELDS):
            return redirect(start_grouping(request.actor, run, form.cleaned_data["model"]))
    intro = f"A model reads the results of “{run}” that did not pass, and groups them by cause. It takes one call."
    return show(request, "admin/form_page.html", "Find failure modes", form=form, intro=intro, submit="Find them")


def _usual_writer(run: Run | None) -> ModelSpec | None:
    return default_model(run).spec if run else None
