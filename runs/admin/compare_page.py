"""Two runs, or two models of one run, compared."""

from typing import Any, Literal

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import get_object_or_404

from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.errors import Refused
from evalplatform.values import Id
from judging.statistics.verdicts import DEFAULT_MARGIN
from runs.admin.query import Query
from runs.models import Run
from runs.reports.baselines import baseline_of
from runs.reports.comparison import Comparison, compare
from runs.reports.metrics import metrics_of

_RUNS_OFFERED = 100
_CASES_PER_PAGE = 50


class CompareQuery(Query):
    baseline: Id | None = None
    model: int = 0
    baseline_model: int | None = None
    metric: str | None = None
    margin: float = DEFAULT_MARGIN
    moved: Literal["broken", "fixed", "flaky"] | None = None


@page(Run, "compare", tab="Compare", order=20)
def compare_page(request: AdminRequest, run: Run) -> HttpResponse:
    query, runs = CompareQuery.of(request), request.actor.visible(Run).order_by("-pk")
    baseline = get_object_or_404(runs, pk=query.baseline) if query.baseline else _usual_baseline(run, runs)
    context: dict[str, Any] = {}
    if baseline:
        context["baseline_model"] = model = _baseline_model(run, baseline, query)
        try:
            comparison = compare(
                run, baseline, model=query.model, baseline_model=model, metric=query.metric, margin=query.margin
            )
            context |= {"comparison": comparison, **_moved_cases(comparison, query, request.GET.get("page"))}
        except Refused as refusal:
            context["refusal"] = refusal
    others = runs.exclude(pk=run.pk).exclude(kind=Run.Kind.DRAFT_CHECK).only("display_name", "created_at")
    offered = [*others.filter(agent=run.agent_id)[:_RUNS_OFFERED], *others.exclude(agent=run.agent_id)[:_RUNS_OFFERED]]
    if baseline and baseline not in [run, *offered]:
        offered.append(baseline)
    context |= {"run": run, "baseline": baseline, "offered": offered, "metrics": metrics_of(run), "query": query}
    return show(request, "runs/compare.html", str(run), tabs_of=run, **context)


def _usual_baseline(run: Run, runs: QuerySet[Run]) -> Run | None:
    """The pinned one, else the run before it. Two models of one run are compared unless the agent has changed since."""
    if (pinned := baseline_of(run)) and pinned.run_id != run.pk:
        return pinned.run
    before = runs.filter(pk__lt=run.pk, kind=run.kind, agent=run.agent_id, workflow_id=run.workflow_id).first()
    agent_changed = before and before.version_id != run.version_id
    return run if len(run.snapshot.models) > 1 and not agent_changed else before


def _baseline_model(run: Run, baseline: Run, query: CompareQuery) -> int:
    models = range(len(baseline.snapshot.models))
    if baseline == run:
        others = [model for model in models if model != query.model] or [0]
        return query.baseline_model if query.baseline_model in others else others[0]
    # Choosing another baseline sends along the model that was chosen for the last one.
    if query.baseline_model is not None and query.baseline_model in models:
        return query.baseline_model
    pinned = baseline_of(run)
    if pinned and pinned.run_id == baseline.pk:
        return pinned.model_index
    candidate = [target.spec for target in run.snapshot.models[query.model :][:1]]
    return next((model for model in models if baseline.snapshot.models[model].spec in candidate), 0)


def _moved_cases(comparison: Comparison, query: CompareQuery, page_number: str | None) -> dict[str, Any]:
    groups = {"broken": comparison.broken, "fixed": comparison.fixed, "flaky": comparison.flaky}
    cases = [(name, case) for name, group in groups.items() if query.moved in (None, name) for case in group]
    cases.sort(key=lambda moved: not moved[1].new_veto)
    return {"groups": groups, "moved": Paginator(cases, _CASES_PER_PAGE).get_page(page_number)}
