"""Each result's score on one metric. Reports, grids, comparisons and data items all read scores through here."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import partial
from statistics import median
from typing import Any, Literal, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import Case, F, QuerySet, When

from judging.ratings import measured_efficiency, ratings_score
from runs.models import EndReason, Judgment, Result, ResultStatus, Run, Work
from runs.reports.metrics import Metric
from runs.snapshot import RATINGS, RUBRIC

# A result that failed to run is never judged, so its judgments count as cancelled.
ScoreStatus = Literal["pending", "valid", "invalid", "error", "cancelled"]

RATED_ZERO = frozenset(map(str, [EndReason.STEP_LIMIT, EndReason.CONTEXT_OVERFLOW, EndReason.TIMEOUT]))
_RATED_BY_FORMULA = frozenset(str(each) for each in EndReason if each.status == ResultStatus.COMPLETED) - RATED_ZERO
_TIMEOUT = str(EndReason.TIMEOUT)
_DONE = int(Work.DONE)
_LISTED_IDS = 2000

# A result's id, case, model, trial, work, end reason, tokens (None if unmeasured) and tool calls.
ResultRow = tuple[int, int, int, int, int, str, int | None, int]
# A valid result's id, its value from 0 to 100, and whether it passed and was vetoed.
Trial = tuple[int, float, bool, bool]


class Score(NamedTuple):
    result: int
    case: int  # of the RunCase
    model: int
    status: ScoreStatus
    value: float | None = None  # 0–100, and None unless valid
    passed: bool | None = None
    vetoed: bool = False
    marks: str = ""
    timed_out: bool = False  # and so has no value
    correctness: int | None = None
    efficiency: int | None = None
    measured_efficiency: float | None = None


# Takes every field as one tuple, in a third of the time that Score(…) needs.
_score: Callable[[tuple[Any, ...]], Score] = partial(tuple.__new__, Score)


class Medians(NamedTuple):
    tokens: float | None  # None if no result of the case has its tokens measured
    calls: float


def plain_rows(queryset: QuerySet, *columns: Any) -> list[Any]:
    """Rows as the driver gives them: JSON stays text. Django's converters would triple the time of a large read."""
    try:
        statement = queryset.values_list(*columns).query.sql_with_params()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        cursor.execute(*statement)
        return cursor.fetchall()


def read_results(results: QuerySet[Result]) -> list[ResultRow]:
    tokens = Case(When(tokens_measured=True, then=F("input_tokens") + F("output_tokens")))
    return plain_rows(results, "pk", "case_id", "model_index", "trial", "work", "end_reason", tokens, "tool_calls")


def read_scores(
    run: Run, metric: Metric, results: Sequence[ResultRow], medians: Mapping[int, Medians] | None = None
) -> list[Score]:
    """The scores of those `results` that the metric applies to. Ratings use the run's own medians unless given any."""
    if not results:
        return []
    unjudged: ScoreStatus = "pending" if run.active and metric.pass_id == run.current_pass_id else "cancelled"
    if metric.key == RATINGS:
        if medians is None:
            medians = usage_medians(read_results(Result.objects.filter(case__in={row[1] for row in results})))
        return _ratings(metric, results, medians, unjudged)
    if metric.key == RUBRIC:
        cases = _among(run.cases.filter(item_count=0), "pk", [row[1] for row in results])
        if without_items := set(cases.values_list("pk", flat=True)):
            results = [row for row in results if row[1] not in without_items]

    bounds = metric.bounds
    judgments, missing = _judgments(metric, results, "score", "passed", "vetoed", "marks")
    scores = []
    row: tuple[Any, ...]
    for pk, case, model, _, work, end, _, _ in results:
        _, status, value, passed, vetoed, marks = judgments.get(pk, missing)
        if status == "valid" and metric.evaluator:
            value, passed = _scaled(value, *bounds)
        if status == "valid":
            row = pk, case, model, "valid", value, passed == 1, vetoed == 1, marks, False, None, None, None
        else:
            status = status or ("cancelled" if work == _DONE else unjudged)
            row = pk, case, model, status, None, None, False, "", end == _TIMEOUT, None, None, None
        scores.append(_score(row))
    return scores


def read_trials(metric: Metric) -> list[Trial]:
    """The least that a comparison needs of any metric but the ratings. Reading it takes a third of the time."""
    valid = Judgment.objects.filter(metric.judgments, status="valid")
    rows, bounds = plain_rows(valid, "result_id", "score", "passed", "vetoed"), metric.bounds
    return [(pk, *_scaled(score, *bounds), False) for pk, score, _, _ in rows] if metric.evaluator else rows


def _scaled(score: float, least: float, most: float) -> tuple[float, bool]:
    """An evaluator's score from 0 to 100, and whether it passed."""
    return 100 * ((score - least) / (most - least)) if most > least else 100, score == most


def _judgments(metric: Metric, results: Sequence[ResultRow], *columns: str) -> tuple[dict[int, Any], tuple[Any, ...]]:
    """Rows of (result, status, *columns) by result, and the row that stands for a missing judgment.

    Read apart from the results, they come from the `judged_figures` index alone. In a join, SQLite reads whole rows.
    """
    judgments = _among(Judgment.objects.filter(metric.judgments), "result__pk", [row[0] for row in results])
    rows = plain_rows(judgments, "result_id", "status", *columns)
    return {row[0]: row for row in rows}, (None,) * (2 + len(columns))


def _among(queryset: QuerySet, column: str, ids: list[int]) -> QuerySet:
    """At least the rows with these ids. For many, all that lie between the first and the last are quicker to read."""
    if len(ids) <= _LISTED_IDS:
        return queryset.filter(**{f"{column}__in": ids})
    return queryset.filter(**{f"{column}__range": (min(ids), max(ids))})


_NO_USAGE = Medians(None, 0)


def usage_medians(results: Iterable[ResultRow], group: Callable[[int], Hashable] = int) -> dict[int, Medians]:
    """By RunCase id; a case with a conversation still to end is left out. Cases of one `group` share their medians."""
    tokens: dict[Hashable, list[int]] = defaultdict(list)
    calls: dict[Hashable, list[int]] = defaultdict(list)
    groups, unended = {}, set()
    for _, case, _, _, _, end, used, called in results:
        key = groups[case] = group(case)
        if not end:
            unended.add(key)
        elif end in _RATED_BY_FORMULA:
            calls[key].append(called)
            if used is not None:
                tokens[key].append(used)
    medians = {
        key: Medians(median(tokens[key]) if key in tokens else None, median(counts)) for key, counts in calls.items()
    }
    return {case: medians.get(key, _NO_USAGE) for case, key in groups.items() if key not in unended}


def _ratings(
    metric: Metric, results: Sequence[ResultRow], medians: Mapping[int, Medians], unjudged: ScoreStatus
) -> list[Score]:
    judgments, missing = _judgments(metric, results, "correctness", "efficiency")
    scores = []
    for pk, case, model, _, work, end, tokens, calls in results:
        _, status, correctness, efficiency = judgments.get(pk, missing)
        value = passed = measured = None
        if status != "valid" and end not in RATED_ZERO:
            status = status or ("cancelled" if work == _DONE else unjudged)
        elif not (end and (typical := medians.get(case))):
            status = "pending"
        elif end in RATED_ZERO:
            status, value, passed = "valid", 0.0, False
        else:
            measured = measured_efficiency(tokens, calls, *typical)
            value = ratings_score(correctness, efficiency, measured)
            passed = value > 0
        scores.append(
            _score((pk, case, model, status, value, passed, False, "", False, correctness, efficiency, measured))
        )
    return scores


def valid_by_case(scores: Iterable[Score]) -> dict[int, list[Score]]:
    cases: dict[int, list[Score]] = defaultdict(list)
    for score in scores:
        if score.value is not None:
            cases[score.case].append(score)
    return cases


def values_of(scores: Iterable[Score]) -> list[float]:
    return [score.value for score in scores if score.value is not None]
