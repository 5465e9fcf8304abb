"""Working out a report from a run's rows."""

from collections import Counter, defaultdict
from typing import Any

from django.db.models import Count, Sum

from evalplatform.bulk import collector_paused
from judging.ratings import TOP_RATING
from judging.statistics.averages import average_score, pass_k
from judging.statistics.intervals import Sample
from runs.models import EndReason, JudgingPass, Judgment, Run
from runs.reports.breakdown import most_failed_items, scores_by_tag
from runs.reports.figures import (
    CostSplit,
    EvaluatorFigures,
    MetricFigures,
    ModelReport,
    RatingsFigures,
    Report,
    known_sum,
)
from runs.reports.metrics import Metric, metrics_of
from runs.reports.progress import progress
from runs.reports.scores import Score, read_results, read_scores, usage_medians, valid_by_case, values_of
from runs.snapshot import RATINGS, RUBRIC

_TOTALS = ("input_tokens", "cached_input_tokens", "output_tokens", "tool_calls", "user_turns", "duration_seconds")
_PARTIES = ("model", "user", "tools")


@collector_paused()
def build_report(run: Run, judging_pass: JudgingPass) -> Report:
    models = _usage_by_model(run, judging_pass)
    by_tag, most_failed = [], []
    results = read_results(run.results.all())
    for position, metric in enumerate(metrics_of(run, judging_pass)):
        scores: list[list[Score]] = [[] for _ in models]
        for score in read_scores(run, metric, results, usage_medians(results) if metric.key == RATINGS else None):
            scores[score.model].append(score)
        for model, own in zip(models, scores, strict=True):
            figures = metric_figures(metric, own)
            if isinstance(figures, EvaluatorFigures):
                model.evaluators.append(figures)
            else:
                setattr(model, metric.key, figures)
        if position == 0:
            by_tag = scores_by_tag(run, scores)
        if metric.key == RUBRIC:
            most_failed = most_failed_items(run, scores)
    cost = {party: known_sum(getattr(model.cost, party) for model in models) for party in CostSplit.model_fields}
    return Report(
        judging_pass=judging_pass.number,
        progress=progress(run),
        models=models,
        cost=CostSplit(**cost),
        by_tag=by_tag,
        most_failed=most_failed,
    )


def metric_figures(metric: Metric, scores: list[Score]) -> MetricFigures:
    """Of one model's scores."""
    cases = valid_by_case(scores)
    values = {case: values_of(trials) for case, trials in cases.items()}
    sample = strict = average_score(values.values())
    if timed_out := [score.case for score in scores if score.timed_out]:
        for case in timed_out:
            values.setdefault(case, []).append(0)
        strict = average_score(values.values())
    rates = pass_k(Counter(([each.passed for each in trials].count(True), len(trials)) for trials in cases.values()))
    intervals = {str(k): rate.interval for k, rate in rates.items()}
    statuses = Counter([score.status for score in scores])
    figures: dict[str, Any] = {
        "metric": metric.key,
        "name": metric.name,
        "average": sample and sample.mean,
        "interval": sample and sample.interval,
        "standard_error": sample and sample.standard_error,
        "average_with_timeouts": strict and strict.mean,
        "valid": statuses["valid"],
        "total": len(scores),
        "cases": len(cases),
        "pass_rate": rates[1].mean if rates else None,
        "pass_rate_interval": intervals.get("1"),
        "pass_k": {str(k): rate.mean for k, rate in rates.items()},
        "pass_k_intervals": intervals,
        "vetoed": [score.vetoed for score in scores].count(True),
        "invalid": statuses["invalid"],
        "errors": statuses["error"],
        "pending": statuses["pending"],
        "timeouts": len(timed_out),
    }
    if evaluator := metric.evaluator:
        return EvaluatorFigures(**figures, evaluator_id=evaluator.id, evaluator_display_name=evaluator.display_name)
    if metric.key == RATINGS:
        for part, best in {"correctness": TOP_RATING, "efficiency": TOP_RATING, "measured_efficiency": 1}.items():
            rated = _over_cases(cases, part, best)
            figures |= {part: rated and rated.mean, f"{part}_interval": rated and rated.interval}
        return RatingsFigures(**figures)
    return MetricFigures(**figures)


def _over_cases(cases: dict[int, list[Score]], part: str, best: float) -> Sample | None:
    position = Score._fields.index(part)
    known: list[Any] = [[each[position] for each in trials if each[position] is not None] for trials in cases.values()]
    means = [sum(values) / len(values) for values in known if values]
    return Sample.of(means, 0, best) if means else None


def _usage_by_model(run: Run, judging_pass: JudgingPass) -> list[ModelReport]:
    sums = {f"{name}_sum": Sum(name) for name in _TOTALS}
    costs = {party: Sum(f"{party}_cost_usd") for party in _PARTIES}
    priced = {f"{party}_priced": Count(f"{party}_cost_usd") for party in _PARTIES}
    groups: dict[int, list[Any]] = defaultdict(list)
    rows = run.results.values("model_index", "end_reason", "tokens_measured")
    for group in rows.annotate(count=Count("pk"), **sums, **costs, **priced):
        groups[group["model_index"]].append(group)
    judge_costs = _judge_costs(run, judging_pass)
    return [
        _model_report(run, index, groups[index], judge_costs.get(index, 0)) for index in range(len(run.snapshot.models))
    ]


def _judge_costs(run: Run, judging_pass: JudgingPass) -> dict[int, float | None]:
    """Earlier passes were paid for too."""
    judgments = Judgment.objects.filter(judging_pass__in=run.passes.filter(number__lte=judging_pass.number))
    groups = judgments.values_list("result__model_index").annotate(Sum("cost_usd"), Count("cost_usd"), Count("pk"))
    return {index: cost if priced == count else None for index, cost, priced, count in groups}


def _model_report(run: Run, index: int, groups: list[Any], judge_cost: float | None) -> ModelReport:
    target = run.snapshot.models[index]
    totals = {name: sum(group[f"{name}_sum"] for group in groups) for name in _TOTALS}
    ends: Counter[str] = Counter()
    statuses: Counter[str] = Counter()
    for group in groups:
        if end := group["end_reason"]:
            ends[end] += group["count"]
            statuses[EndReason(end).status] += group["count"]
    cost = {
        party: known_sum(group[party] if group[f"{party}_priced"] == group["count"] else None for group in groups)
        for party in _PARTIES
    }
    split = CostSplit(**cost, judge=judge_cost, total=known_sum([*cost.values(), judge_cost]))
    return ModelReport(
        index=index,
        label=target.label,
        model_identifier=target.model_identifier,
        inference_config=target.inference_config,
        stand_in=target.stand_in,
        total=sum(group["count"] for group in groups),
        completed=statuses["completed"],
        failed=statuses["failed"],
        cancelled=statuses["cancelled"],
        end_reasons=dict(ends.most_common()),
        tokens=totals["input_tokens"] + totals["output_tokens"],
        tokens_measured=all(group["tokens_measured"] for group in groups),
        cost_usd=split.total,
        cost=split,
        **totals,
    )
