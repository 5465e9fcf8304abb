"""A run's page. An agent's and a workflow's Evaluations tabs show the same panel."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from runs.admin.case_grid import case_grid
from runs.admin.charts import model_points
from runs.admin.links import workflow_of
from runs.admin.query import ResultsQuery
from runs.models import JudgingPass, Run
from runs.reports.baselines import baseline_of, baseline_verdicts
from runs.reports.figures import ModelReport
from runs.reports.metrics import metrics_of, numbered_pass, pick_metric
from runs.reports.summary import LARGE_RUN, report

_KEPT_BY_FILTERS = ("run", "runs", "whose", "judgingPass", "outcome")
_EXPORT_FORMATS = {"csv": "CSV", "xlsx": "XLSX", "jsonl": "JSON Lines"}


@page(Run, "change", tab="Results")
def run_page(request: AdminRequest, run: Run) -> HttpResponse:
    return show(request, "runs/run.html", str(run), tabs_of=run, **run_panel(request, run))


@page(Run, "live")
def live(request: AdminRequest, run: Run) -> HttpResponse:
    """The part of the panel that follows an active run."""
    if not run.active and request.headers.get("HX-Request"):
        return HttpResponse(headers={"HX-Refresh": "true"})
    query = ResultsQuery.of(request)
    scores = _scores(run, numbered_pass(run, query.judging_pass), query)
    return render(request, "runs/panel/live.html", {**scores, "actor": request.actor, "polled": True})


@page(Run, "verdicts")
def verdicts(request: AdminRequest, run: Run) -> HttpResponse:
    context = {"run": run, "baseline": baseline_of(run), "verdicts": baseline_verdicts(run)}
    return render(request, "runs/panel/verdicts.html", context)


def run_panel(request: AdminRequest, run: Run) -> dict[str, Any]:
    """The context of runs/panel/panel.html."""
    query = ResultsQuery.of(request)
    judging_pass = numbered_pass(run, query.judging_pass)
    scores = _scores(run, judging_pass, query)
    models: list[ModelReport] = scores["report"].models
    metrics = metrics_of(run, judging_pass)
    metric = pick_metric(metrics, query.metric) if metrics else None
    editable, is_newest = request.actor.can_edit(run), judging_pass.pk == run.current_pass_id
    unusable = any(each.invalid or each.errors for model in models for each in model.metrics)
    has_failures = run.status == "failed" or any(model.failed for model in models) or (is_newest and unusable)
    baseline = baseline_of(run)
    compared = baseline if baseline and baseline.run_id != run.pk and is_newest and not run.active else None
    # Comparing large runs takes longer than all the rest, so the page does not wait for it.
    verdicts_follow = compared and max(run.total, compared.run.total) >= LARGE_RUN
    return {
        **scores,
        "editable": editable,
        "may_pin": editable and run.agent_id and not run.active and run.kind != Run.Kind.DRAFT_CHECK,
        "may_retry": has_failures and not run.local,
        "workflow": workflow_of(run),
        "passes": list(run.passes.order_by("-number")),
        "is_newest": is_newest,
        "baseline": baseline,
        "verdicts": baseline_verdicts(run) if compared and not verdicts_follow else [],
        "verdicts_follow": verdicts_follow,
        "metrics": metrics,
        "metric": metric,
        "chart": model_points(models, metric.key) if metric else [],
        "grid": case_grid(run, judging_pass, query, request.GET.get("page")),
        "tags": dict.fromkeys(filter(None, [*(row.tag for row in scores["report"].by_tag), query.tag])),
        "kept_parameters": [(name, request.GET[name]) for name in _KEPT_BY_FILTERS if name in request.GET],
        "export_formats": _EXPORT_FORMATS,
    }


def _scores(run: Run, judging_pass: JudgingPass, query: ResultsQuery) -> dict[str, Any]:
    figures = report(run, judging_pass)
    models = figures.models
    # With one result for each model, as a workflow has, a model's name leads straight to it.
    only_results = dict(run.results.values_list("model_index", "pk")) if run.total == len(models) else {}
    return {
        "run": run,
        "judging_pass": judging_pass,
        "query": query,
        "report": figures,
        "only_results": only_results,
        # The ratings table already says all that a card could.
        "table_only": only_results and run.workflow_id and len(models[0].metrics) == 1,
    }
