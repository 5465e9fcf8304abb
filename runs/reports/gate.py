"""Whether every model of a run reaches a score."""

from typing import Literal

from evalplatform.values import Value
from judging.statistics.averages import LEAST_VALID_PERCENT, enough_valid, reaches
from runs.models import Run
from runs.reports.figures import MetricFigures, ModelReport
from runs.reports.metrics import metrics_of, pick_metric
from runs.reports.summary import report

GateOutcome = Literal["passed", "failed", "too_few_valid"]
_WORST_FIRST: tuple[GateOutcome, ...] = ("failed", "too_few_valid", "passed")


class ModelGate(Value):
    model: int
    label: str
    outcome: GateOutcome
    reason: str


class Gate(Value):
    outcome: GateOutcome  # the worst of the models'
    metric: str
    models: list[ModelGate]


def fail_under(run: Run, score: float | None, metric: str | None = None) -> Gate:
    """Without a score, the gate only asks for enough valid results."""
    return gate_of(report(run).models, score, pick_metric(metrics_of(run), metric).key)


def gate_of(models: list[ModelReport], score: float | None, metric: str) -> Gate:
    gates = []
    for model in models:
        outcome, reason = _outcome(model.figures(metric), score)
        gates.append(ModelGate(model=model.index, label=model.label, outcome=outcome, reason=f"{model.label} {reason}"))
    return Gate(outcome=min((gate.outcome for gate in gates), key=_WORST_FIRST.index), metric=metric, models=gates)


def _outcome(figures: MetricFigures, bar: float | None) -> tuple[GateOutcome, str]:
    average, strict = figures.average, figures.average_with_timeouts
    valid = f"{figures.valid}/{figures.total} valid results"
    if average is None or strict is None or not enough_valid(figures.valid, figures.total):
        return "too_few_valid", f"has {valid}; at least {LEAST_VALID_PERCENT}% are needed."
    if bar is None:
        return "passed", f"has {valid}."
    if not reaches(average, bar):
        return "failed", f"averages {average:.2f}, under {bar:g}."
    if not reaches(strict, bar):
        return "failed", f"averages {strict:.2f} with its timeouts counted as 0, under {bar:g}."
    return "passed", f"averages {average:.2f}, which reaches {bar:g}."
