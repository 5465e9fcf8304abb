"""A page of the case × model grid."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from runs.models import JudgingPass, Result, Run, RunCase
from runs.reports.metrics import metrics_of, pick_metric
from runs.reports.scores import Score, read_results, read_scores, usage_medians, values_of


@dataclass(frozen=True)
class GridTrial:
    result_id: int
    trial: int
    status: str
    end_reason: str
    score: Score | None  # None if the metric does not apply to the case


@dataclass(frozen=True)
class GridCell:
    trials: list[GridTrial]

    @property
    def scores(self) -> list[Score]:
        return [trial.score for trial in self.trials if trial.score]

    @property
    def valid(self) -> int:
        return len(values_of(self.scores))

    @property
    def average(self) -> float | None:
        return fmean(values_of(self.scores)) if self.valid else None

    @property
    def passes(self) -> int:
        return sum(bool(score.passed) for score in self.scores)

    @property
    def vetoed(self) -> bool:
        return any(score.vetoed for score in self.scores)


@dataclass(frozen=True)
class GridRow:
    case: RunCase
    cells: list[GridCell]  # one for each model


def grid(
    run: Run, judging_pass: JudgingPass | None, cases: Sequence[RunCase], metric: str | None = None
) -> list[GridRow]:
    rows = Result.objects.filter(case__in=[case.pk for case in cases]).order_by("trial")
    scores = {}
    if metrics := metrics_of(run, judging_pass):
        results = read_results(rows)
        found = read_scores(run, pick_metric(metrics, metric), results, usage_medians(results))
        scores = {each.result: each for each in found}
    cells: dict[tuple[int, int], list[GridTrial]] = defaultdict(list)
    columns = ("case", "model_index", "pk", "trial", "status", "end_reason")
    for case_id, model, pk, trial, status, end_reason in rows.values_list(*columns):
        cells[case_id, model].append(GridTrial(pk, trial, status, end_reason, scores.get(pk)))
    models = range(len(run.snapshot.models))
    return [GridRow(case, [GridCell(cells[case.pk, model]) for model in models]) for case in cases]
