"""Is the candidate safe to release in place of the baseline?"""

from collections.abc import Collection
from dataclasses import replace

from evalplatform.bulk import collector_paused
from evalplatform.errors import Refused
from evalplatform.values import Value
from judging.statistics.intervals import Interval, Sample
from judging.statistics.verdicts import DEFAULT_MARGIN, PASSING, Doubt, Verdict, cases_needed, decide
from runs.models import Run
from runs.reports.changes import SnapshotChange, same_model, scoring_changes, snapshot_changes
from runs.reports.figures import AverageScore
from runs.reports.metrics import Metric, metrics_of, pick_metric, shown_pass
from runs.reports.pairing import ComparedCase, Contender, RunRows, Trials, moved_cases, pooled_medians
from runs.reports.wording import explain
from runs.snapshot import RECORDED, RUBRIC


class ComparedModel(AverageScore):
    """The average and its interval are over the paired cases; `valid` and `total` count all of the side's results."""

    evaluation_id: int
    display_name: str
    model: int
    label: str


class ComparisonVerdict(Value):
    verdict: Verdict
    reason: str
    doubt: Doubt | None  # why it is inconclusive
    metric: str
    metric_name: str
    margin: float
    difference: float | None
    interval: Interval | None
    standard_error: float | None
    paired_cases: int
    unmatched_cases: int  # that only one side has
    cases_needed: int | None  # besides those already paired
    candidate: ComparedModel
    baseline: ComparedModel

    @property
    def passed(self) -> bool:
        return self.verdict in PASSING


class Comparison(ComparisonVerdict):
    changes: list[SnapshotChange]
    fixed: list[ComparedCase]
    broken: list[ComparedCase]
    flaky: list[ComparedCase]


@collector_paused()
def compare(
    candidate: Run,
    baseline: Run,
    *,
    model: int = 0,
    baseline_model: int = 0,
    metric: str | None = None,
    margin: float = DEFAULT_MARGIN,
    trial: int | None = None,
    baseline_trial: int | None = None,
    fingerprints: Collection[str] | None = None,
) -> Comparison:
    """By each run's newest judging pass. The runs may be the same one. `fingerprints` keeps only those cases."""
    new, old = Contender(candidate, model, trial), Contender(baseline, baseline_model, baseline_trial)
    new.check("model", "trial")
    old.check("baselineModel", "baselineTrial")
    if new == old:
        raise Refused("Both sides are the same. Choose another evaluation, model or trial.", "baseline")
    if not 0 <= margin <= 100:
        raise Refused("The margin must be from 0 to 100 points.", "margin")
    matchup = _Matchup(candidate, old, metric, fingerprints)
    ours = matchup.trials(new)
    moved = moved_cases(candidate, ours, matchup.theirs)
    return Comparison(
        **dict(matchup.verdict(new, ours, margin)),
        changes=snapshot_changes(baseline.snapshot, baseline_model, candidate.snapshot, model)
        + scoring_changes(shown_pass(baseline).scoring, shown_pass(candidate).scoring),
        fixed=moved["fixed"],
        broken=moved["broken"],
        flaky=moved["flaky"],
    )


@collector_paused()
def verdict_of_each_model(candidate: Run, baseline: Run, baseline_model: int) -> list[ComparisonVerdict]:
    """By the default metric and margin, without the lists of cases."""
    matchup = _Matchup(candidate, Contender(baseline, baseline_model), None, None)
    contenders = [Contender(candidate, model) for model in range(len(candidate.snapshot.models))]
    return [matchup.verdict(new, matchup.trials(new), DEFAULT_MARGIN) for new in contenders]


class _Matchup:
    """A run against a baseline: all that is the same for each of the run's models."""

    def __init__(
        self, candidate: Run, old: Contender, metric: str | None, fingerprints: Collection[str] | None
    ) -> None:
        self.old, baseline = old, old.run
        self.metric, their_metric = _shared_metric(candidate, baseline, metric)
        self.same_judge = _same_judge(candidate, self.metric, baseline, their_metric)
        self.rows = RunRows(candidate, fingerprints)
        their_rows = self.rows if baseline == candidate else RunRows(baseline, fingerprints)
        self.medians = pooled_medians(self.metric, self.rows, their_rows)
        self.theirs = their_rows.trials(old, their_metric, self.medians)

    def trials(self, new: Contender) -> Trials:
        return self.rows.trials(new, self.metric, self.medians)

    def verdict(self, new: Contender, ours: Trials, margin: float) -> ComparisonVerdict:
        theirs = self.theirs
        decision = decide(ours.side, theirs.side, margin, same_judge=self.same_judge)
        if new.run.active or self.old.run.active:
            decision = replace(decision, verdict="inconclusive", doubt="unfinished")
        difference, unmatched = decision.difference, len(ours.cases ^ theirs.cases)
        needed = cases_needed(difference, margin) if difference and decision.doubt == "too_few_cases" else None
        return ComparisonVerdict(
            verdict=decision.verdict,
            reason=explain(decision, ours.side, theirs.side, margin, unmatched, needed),
            doubt=decision.doubt,
            metric=self.metric.key,
            metric_name=self.metric.name,
            margin=margin,
            difference=difference.mean if difference else None,
            interval=difference.interval if difference else None,
            standard_error=difference.standard_error if difference else None,
            paired_cases=difference.size if difference else 0,
            unmatched_cases=unmatched,
            cases_needed=needed,
            candidate=_compared_model(new, ours, theirs),
            baseline=_compared_model(self.old, theirs, ours),
        )


def _shared_metric(candidate: Run, baseline: Run, name: str | None) -> tuple[Metric, Metric]:
    """The named metric on each side, or else the candidate's first that the baseline has too."""
    ours, theirs = metrics_of(candidate), metrics_of(baseline)
    wanted = pick_metric(ours, name)
    for metric in [wanted] if name else ours:
        # An evaluator read from a file has a new id in every run.
        twins = [each for each in theirs if each.key == metric.key]
        twins += [each for each in theirs if each.evaluator and metric.evaluator and each.name == metric.name]
        if twins:
            return metric, twins[0]
    raise Refused(f"“{baseline}” was not scored by “{wanted.name}”, so the two cannot be compared on it.", "metric")


def _same_judge(candidate: Run, ours: Metric, baseline: Run, theirs: Metric) -> bool:
    if ours.key == RECORDED:
        return True
    new, old = shown_pass(candidate).scoring, shown_pass(baseline).scoring
    same_instructions = new.instructions.strip() == old.instructions.strip()
    if ours.evaluator and theirs.evaluator:
        apart = {"id", "display_name", "judge"}
        same_evaluator = ours.evaluator.model_dump(exclude=apart) == theirs.evaluator.model_dump(exclude=apart)
        return same_instructions and same_evaluator and same_model(ours.evaluator.judge, theirs.evaluator.judge)
    if same_instructions and same_model(new.judge, old.judge):
        return True
    return ours.key == RUBRIC and not _shares_a_judged_item(candidate, baseline)


def _shares_a_judged_item(candidate: Run, baseline: Run) -> bool:
    """Code checks give the same verdicts whoever the judge is."""
    shared = candidate.cases.filter(fingerprint__in=baseline.cases.values("fingerprint"), item_count__gt=0)
    contents = shared.values_list("stored_content", flat=True).iterator(200)
    return any(not item.get("check") for content in contents for item in content["scoringItems"])


def _compared_model(contender: Contender, own: Trials, other: Trials) -> ComparedModel:
    paired = [mean for case, mean in own.side.means.items() if case in other.valid]
    sample = Sample.of(paired, 0, 100) if paired else None
    return ComparedModel(
        evaluation_id=contender.run.pk,
        display_name=contender.run.display_name,
        model=contender.model,
        label=contender.run.snapshot.models[contender.model].label,
        average=sample.mean if sample else None,
        interval=sample.interval if sample else None,
        valid=own.side.valid,
        total=own.side.total,
    )
