"""The Evaluations tabs of an agent and of a workflow: a list of runs, and one of them beside it."""

from typing import Any, Literal

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.agents.models import Agent, Workflow
from evalplatform.values import Id
from runs.admin.lists import for_listing, with_summaries
from runs.admin.query import Query
from runs.admin.run_page import run_panel
from runs.models import Run

_RUNS_PER_PAGE = 10


class TabQuery(Query):
    run: Id | None = None
    whose: Literal["mine", "all"] = "mine"


@page(Agent, "evaluations", tab="Evaluations", order=30)
def agent_evaluations(request: AdminRequest, agent: Agent) -> HttpResponse:
    runs, whose = _evaluations(request, agent.pk), TabQuery.of(request).whose
    listed = runs.filter(created_by=request.user) if whose == "mine" else runs
    return show(
        request,
        "runs/workspace/agent.html",
        str(agent),
        tabs_of=agent,
        whose=whose,
        dataset=agent.datasets.order_by("pk").first(),
        others_exist=runs.exists(),
        **_browser(request, runs, listed),
    )


@page(Workflow, "evaluations", tab="Evaluations", order=10)
def workflow_evaluations(request: AdminRequest, workflow: Workflow) -> HttpResponse:
    runs = _evaluations(request, workflow.agent_id).filter(workflow_id=workflow.pk)
    context = _browser(request, runs, runs)
    return show(request, "runs/workspace/workflow.html", str(workflow), tabs_of=workflow, **context)


def _evaluations(request: AdminRequest, agent_id: int) -> QuerySet[Run]:
    return request.actor.visible(Run).filter(agent=agent_id).exclude(kind=Run.Kind.DRAFT_CHECK).order_by("-pk")


def _browser(request: AdminRequest, runs: QuerySet[Run], listed: QuerySet[Run]) -> dict[str, Any]:
    runs_page = Paginator(for_listing(listed), _RUNS_PER_PAGE).get_page(request.GET.get("runs"))
    rows = with_summaries(runs_page)
    chosen = TabQuery.of(request).run or (rows[0].pk if rows else None)
    panel = run_panel(request, get_object_or_404(runs, pk=chosen)) if chosen else {}
    return {"runs": rows, "runs_page": runs_page, **panel}
