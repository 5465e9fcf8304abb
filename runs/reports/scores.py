"""Each result's score on one metric. Reports, grids, comparisons and data items all read scores through here."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import partial
from statistics import median
from typing import Any, Literal, NamedTuple

from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import F, FilteredRelation, Q, QuerySet

from judging.ratings import measured_efficiency, ratings_score
from runs.models import EndReason, Result, ResultStatus, Run, Work
from runs.reports.metrics import Metric
from runs.snapshot import RATINGS, RUBRIC

# A result that failed to run is never judged, so its judgments count as cancelled.
ScoreStatus = Literal["pending", "valid", "invalid", "error", "cancelled"]

RATED_ZERO = frozenset(map(str, [EndReason.STEP_LIMIT, EndReason.CONTEXT_OVERFLOW, EndReason.TIMEOUT]))
_RATED_BY_FORMULA = frozenset(str(each) for each in EndReason if each.status == ResultStatus.COMPLETED) - RATED_ZERO
_TIMEOUT = str(EndReason.TIMEOUT)
_DONE = int(Work.DONE)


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


def read_scores(
    run: Run,
    metric: Metric,
    results: QuerySet[Result],
    medians: Mapping[int, Medians] | None = None,
) -> list[Score]:
    """The scores of those `results` that the metric applies to. Ratings use the run's own medians unless given any."""
    condition = Q(judgments__judging_pass=metric.pass_id, judgments__scorer=metric.key)
    joined = results.annotate(j=FilteredRelation("judgments", condition=condition))
    unjudged: ScoreStatus = "pending" if run.active and metric.pass_id == run.current_pass_id else "cancelled"
    if metric.key == RATINGS:
        if medians is None:
            medians = usage_medians(run.results.filter(case__in=results.values("case")))
        return _ratings(joined, medians, unjudged)
    if metric.key == RUBRIC:
        joined = joined.filter(case__item_count__gt=0)

    least, most = metric.bounds
    columns = ("work", "end_reason", "j__status", "j__score", "j__passed", "j__vetoed", "j__marks")
    scores = []
    for pk, case, model, work, end, status, value, passed, vetoed, marks in plain_rows(joined, *_KEYS, *columns):
        if status != "valid":
            status = status or ("cancelled" if work == _DONE else unjudged)
            scores.append(Score(pk, case, model, status, timed_out=end == _TIMEOUT))
        elif metric.evaluator:
            scaled = 100 * ((value - least) / (most - least)) if most > least else 100
            scores.append(Score(pk, case, model, "valid", scaled, value == most))
        else:
            row = pk, case, model, "valid", value, passed == 1, vetoed == 1, marks, False, None, None, None
            scores.append(_score(row))
    return scores


_KEYS = ("pk", "case_id", "model_index")
_USAGE = (F("input_tokens") + F("output_tokens"), "tokens_measured", "tool_calls")
_NO_USAGE = Medians(None, 0)


def usage_medians(results: QuerySet[Result], group: Callable[[int], Hashable] = int) -> dict[int, Medians]:
    """By RunCase id; a case with a conversation still to end is left out. Cases of one `group` share their medians."""
    tokens: dict[Hashable, list[int]] = defaultdict(list)
    calls: dict[Hashable, list[int]] = defaultdict(list)
    groups, unended = {}, set()
    for case, end, used, measured, called in plain_rows(results, "case_id", "end_reason", *_USAGE):
        key = groups[case] = group(case)
        if not end:
            unended.add(key)
        elif end in _RATED_BY_FORMULA:
            calls[key].append(called)
            if measured:
                tokens[key].append(used)
    medians = {
        key: Medians(median(tokens[key]) if key in tokens else None, median(counts)) for key, counts in calls.items()
    }
    return {case: medians.get(key, _NO_USAGE) for case, key in groups.items() if key not in unended}


def _ratings(joined: QuerySet, medians: Mapping[int, Medians], unjudged: ScoreStatus) -> list[Score]:
    columns = ("work", "end_reason", *_USAGE, "j__status", "j__correctness", "j__efficiency")
    scores = []
    for row in plain_rows(joined, *_KEYS, *columns):
        pk, case, model, work, end, tokens, has_tokens, calls, status, correctness, efficiency = row
        value = passed = measured = None
        if status != "valid" and end not in RATED_ZERO:
            status = status or ("cancelled" if work == _DONE else unjudged)
        elif not (typical := medians.get(case)):
            status = "pending"
        elif end in RATED_ZERO:
            status, value, passed = "valid", 0.0, False
        else:
            measured = measured_efficiency(tokens if has_tokens else None, calls, *typical)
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
