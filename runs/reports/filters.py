"""Narrowing a run's results, the same way for pages and the API."""

import re

from django.db import models
from django.db.models import Exists, OuterRef, Q, QuerySet

from evalplatform import jsontext
from judging.ratings import LOWEST_SCORING_CORRECTNESS
from runs.models import JudgingPass, Judgment, Result, ResultStatus
from runs.reports.metrics import Metric, metrics_of
from runs.reports.scores import RATED_ZERO
from runs.snapshot import RATINGS, RUBRIC


class Outcome(models.TextChoices):
    NOT_PASSED = "not_passed", "Not passed"
    VETOED = "vetoed", "Vetoed"
    FAILED = "failed", "Failed to run"
    INVALID = "invalid", "Invalid judgment"
    CANCELLED = "cancelled", "Cancelled"


def filter_results(
    queryset: QuerySet[Result],
    judging_pass: JudgingPass,
    *,
    outcome: str | None = None,
    tag: str | None = None,
    model: int | None = None,
) -> QuerySet[Result]:
    """`queryset` holds results of the pass's run."""
    if model is not None:
        queryset = queryset.filter(model_index=model)
    if tag:
        queryset = queryset.filter(case__in=judging_pass.run.cases.filter(_tagged(tag)))
    return queryset.filter(_having(Outcome(outcome), judging_pass)) if outcome else queryset


def _tagged(tag: str) -> Q:
    # LIKE ignores case on SQLite and could match inside another tag, so the pattern steps over whole JSON strings.
    return Q(tags__regex=rf'^\[("([^"\\]|\\.)*",)*{re.escape(jsontext.dumps(tag))}')


def _having(outcome: Outcome, judging_pass: JudgingPass) -> Q:
    if outcome in (Outcome.FAILED, Outcome.CANCELLED):
        return Q(status=outcome.value)
    if outcome == Outcome.VETOED:
        return _judged(Q(judging_pass=judging_pass, scorer=RUBRIC, vetoed=True))
    matches = Q(pk__in=[])
    for metric in metrics_of(judging_pass.run, judging_pass):
        unusable = _judged(metric.judgments & ~Q(status="valid"))
        matches |= unusable if outcome == Outcome.INVALID else _not_passed(metric)
    return matches


def _not_passed(metric: Metric) -> Q:
    valid = metric.judgments & Q(status="valid")
    if metric.key == RATINGS:
        cut_short = Q(status=ResultStatus.COMPLETED, end_reason__in=sorted(RATED_ZERO))
        return cut_short | _judged(valid & Q(correctness__lt=LOWEST_SCORING_CORRECTNESS))
    return _judged(valid & (Q(score__lt=metric.bounds[1]) if metric.evaluator else Q(passed=False)))


def _judged(condition: Q) -> Q:
    return Q(Exists(Judgment.objects.filter(condition, result=OuterRef("pk"))))
