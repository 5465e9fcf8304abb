"""The ways in which a run is scored. A comparison or a gate reads one of them."""

from dataclasses import dataclass

from django.db.models import Q

from evalplatform.errors import Refused
from judging.judgments import FrozenEvaluator
from runs.models import JudgingPass, Run
from runs.snapshot import RATINGS, RECORDED, RUBRIC, evaluator_scorer


@dataclass(frozen=True)
class Metric:
    key: str  # the judgments' scorer
    name: str
    pass_id: int
    evaluator: FrozenEvaluator | None = None

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest score that a judgment can hold."""
        numbers = self.evaluator.judgment_scores.values() if self.evaluator else (0, 100)
        return min(numbers), max(numbers)

    @property
    def judgments(self) -> Q:
        return Q(judging_pass=self.pass_id, scorer=self.key)


def shown_pass(run: Run, judging_pass: JudgingPass | None = None) -> JudgingPass:
    judging_pass = judging_pass or run.current_pass
    assert judging_pass
    return judging_pass


def numbered_pass(run: Run, number: int | None) -> JudgingPass:
    """The newest pass unless a number is given."""
    if number is None:
        return shown_pass(run)
    if not (judging_pass := run.passes.filter(number=number).first()):
        raise Refused(f"This evaluation has no judging pass {number}.", "judgingPass")
    return judging_pass


def metrics_of(run: Run, judging_pass: JudgingPass | None = None) -> list[Metric]:
    """The default comes first."""
    judging_pass = shown_pass(run, judging_pass)
    scoring, pass_id = judging_pass.scoring, judging_pass.pk
    metrics = [Metric(RUBRIC, "Rubric", pass_id)] if run.cases.filter(item_count__gt=0).exists() else []
    if scoring.ratings:
        metrics.append(Metric(RATINGS, "Ratings", pass_id))
    metrics += [Metric(evaluator_scorer(each), each.display_name, pass_id, each) for each in scoring.evaluators]
    if run.kind == Run.Kind.IMPORTED and judging_pass.judgments.filter(scorer=RECORDED).exists():
        metrics.append(Metric(RECORDED, "Recorded score", pass_id))
    return metrics


def pick_metric(metrics: list[Metric], name: str | None) -> Metric:
    """By key or by an evaluator's name; the default without one."""
    named = [metric for metric in metrics if not name or metric.key == name]
    named += [metric for metric in metrics if metric.name == name]
    if not named:
        offered = ", ".join(f"{each.key} ({each.name})" if each.evaluator else each.key for each in metrics)
        raise Refused(f"This evaluation has no metric “{name or RUBRIC}”. It has: {offered or 'none'}.", "metric")
    return named[0]
