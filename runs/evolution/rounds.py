"""An improvement's rounds: how a candidate is scored, and the record that people and the API read."""

from collections.abc import Sequence
from datetime import datetime

from pydantic import Field

from evalplatform.bulk import id_list
from evalplatform.errors import Refused
from evalplatform.operations.models import Status
from evalplatform.values import Value
from judging.statistics.averages import enough_valid
from judging.statistics.intervals import Interval, Sample
from judging.statistics.verdicts import Side, paired_difference
from runs.evolution.evidence import Evidence, sample
from runs.evolution.measuring import Measured
from runs.evolution.pool import PoolCase
from runs.evolution.verdicts import CheckReply, for_reading, present_check
from runs.models import DraftCheck, Improvement, Result, Run
from runs.reports.metrics import metrics_of, pick_metric
from runs.reports.pairing import Contender, RunRows, Trials, pooled_medians
from runs.reports.summary import summaries


class Round(Value):
    number: int
    failures: int = Field(description="Results of the training split that the best agent so far did not pass.")
    rationale: str
    run_id: int | None = Field(None, description="The candidate's run on the validation split.")
    score: float | None = Field(None, description="There, with timeouts as 0. Null with too few valid results.")
    interval: Interval | None = None
    gain: float | None = Field(None, description="Over the best agent so far.")
    kept: bool | None = Field(None, description="Null until the candidate has been validated.")


class Progress(Value):
    model: str = ""
    tested_model: str = ""
    max_rounds: int = 1
    budget_usd: float | None = None
    splits: dict[str, int] = Field(default_factory=dict, description="Cases in training, validation and test.")
    production_score: float | None = Field(None, description="On the validation split.")
    production_interval: Interval | None = None
    rounds: list[Round] = Field(default_factory=list)
    ended_because: str | None = None

    @property
    def best_score(self) -> float | None:
        return [self.production_score, *(each.score for each in self.rounds if each.kept)][-1]


class ImprovementReply(Progress):
    id: int
    operation_id: int
    status: Status
    error: str | None
    base_version_id: int
    draft_id: int | None = Field(description="The best candidate so far. Null unless one beat production.")
    check: CheckReply | None = Field(description="Its heldOut is the final figure, from the test split.")
    cost_usd: float | None
    created_at: datetime


def present_improvement(improvement: Improvement) -> ImprovementReply:
    operation = improvement.operation
    check = for_reading(DraftCheck.objects.filter(operation=operation)).first()
    return ImprovementReply(
        id=improvement.pk,
        operation_id=operation.pk,
        status=Status(operation.status),
        error=operation.error or None,
        base_version_id=improvement.base_id,
        draft_id=improvement.draft_id,
        check=check and present_check(check),
        cost_usd=operation.cost_usd,
        created_at=improvement.created_at,
        **dict(Progress.model_validate(improvement.stored_progress)),
    )


def failures_in(measured: Measured, cases: Sequence[PoolCase], metric: str) -> Evidence:
    [trials] = _read([measured], cases, metric)
    _require_valid(trials.side, "training")
    failed = [result for own in trials.valid.values() for result, _, passed, _ in own if not passed]
    return sample(Result.objects.filter(pk__in=id_list(failed)))


def score_of(measured: Measured, cases: Sequence[PoolCase], metric: str) -> Sample:
    [trials] = _read([measured], cases, metric)
    _require_valid(trials.side, "validation")
    return _strict_score(trials.side)


def gain_over(
    challenger: Measured, incumbent: Measured, cases: Sequence[PoolCase], metric: str
) -> tuple[Sample, float] | None:
    """The challenger's score, and its paired difference. None with too few valid results."""
    ours, theirs = (trials.side for trials in _read([challenger, incumbent], cases, metric))
    difference = paired_difference(_strict(ours), _strict(theirs))
    if not (difference and enough_valid(ours.valid, ours.total)):
        return None
    return _strict_score(ours), round(difference.mean, 9)


def cost_per_case(measured: Measured) -> float:
    run = _run(measured)
    return (summaries([run])[run.pk].cost.total or run.spent_usd) / run.total * run.snapshot.trials


def _strict(side: Side) -> dict:
    """With timeouts as 0, so that a candidate cannot win by hanging on the hard cases."""
    return side.means | side.means_of_timed_out_cases()


def _strict_score(side: Side) -> Sample:
    return Sample.of(_strict(side).values(), 0, 100)


def _require_valid(side: Side, name: str) -> None:
    if not enough_valid(side.valid, side.total):
        raise Refused(f"Only {side.valid} of {side.total} results on the {name} split are valid, too few to go on.")


def _read(measured: Sequence[Measured], cases: Sequence[PoolCase], metric: str) -> list[Trials]:
    rows = [RunRows(_run(each), [case.fingerprint for case in cases]) for each in measured]
    metrics = [pick_metric(metrics_of(own.run), metric) for own in rows]
    medians = pooled_medians(metrics[0], rows[0], rows[-1])
    sides = zip(measured, rows, metrics, strict=True)
    return [own.trials(Contender(own.run, each.model), its_metric, medians) for each, own, its_metric in sides]


def _run(measured: Measured) -> Run:
    if not (run := Run.objects.filter(pk=measured.run_id).select_related("current_pass").first()):
        raise Refused("One of its runs was deleted.")
    return run
