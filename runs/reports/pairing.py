"""One model of one run as a side of a comparison, and what became of each case between two sides."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from evalplatform.errors import Refused
from evalplatform.values import Value
from judging.statistics.verdicts import Side
from runs.models import Result, Run, RunCase
from runs.reports.metrics import Metric
from runs.reports.scores import Medians, Score, plain_rows, read_scores, usage_medians, values_of
from runs.snapshot import RATINGS

Movement = Literal["fixed", "broken", "flaky"]


class CaseSide(Value):
    result_id: int  # the trial that best shows the change
    result_ids: list[int]  # every valid trial
    score: float
    passes: int
    valid: int


class ComparedCase(Value):
    case_id: int | None
    title: str
    new_veto: bool  # a veto item fails that the baseline never failed
    difference: float
    candidate: CaseSide
    baseline: CaseSide


@dataclass
class Contender:
    run: Run
    model: int
    trial: int | None = None

    def check(self, model_field: str, trial_field: str) -> None:
        snapshot = self.run.snapshot
        if not 0 <= self.model < len(snapshot.models):
            raise Refused(f"The models of “{self.run}” are numbered 0 to {len(snapshot.models) - 1}.", model_field)
        if self.trial is not None and not 0 <= self.trial < snapshot.trials:
            raise Refused(f"The trials of “{self.run}” are numbered 0 to {snapshot.trials - 1}.", trial_field)

    @cached_property
    def fingerprints(self) -> dict[int, str]:
        return dict(plain_rows(self.run.cases.all(), "pk", "fingerprint"))

    def read(self, metric: Metric, medians: Mapping[int, Medians] | None, only: Collection[int] | None) -> "Trials":
        results = self.run.results.filter(model_index=self.model)
        if self.trial is not None:
            results = results.filter(trial=self.trial)
        scores = read_scores(self.run, metric, results, medians)
        if only is not None:
            chosen = {pk for pk, case_id in plain_rows(self.run.cases.all(), "pk", "case_id") if case_id in only}
            scores = [score for score in scores if score.case in chosen]
        return Trials(scores, self.fingerprints)


class Trials:
    """A side's scores by fingerprint. Copies of one case in a run count as further trials of that case."""

    def __init__(self, scores: list[Score], fingerprints: dict[int, str]) -> None:
        self.valid: dict[str, list[Score]] = defaultdict(list)
        values: dict[str, list[float]] = defaultdict(list)
        timeouts: Counter[str] = Counter()
        self.cases = {fingerprints[score.case] for score in scores}
        for score in scores:
            case = fingerprints[score.case]
            if score.value is not None:
                self.valid[case].append(score)
                values[case].append(score.value)
            elif score.timed_out:
                timeouts[case] += 1
        self.side = Side(values, len(scores), timeouts)


def pooled_medians(metric: Metric, one: Contender, other: Contender) -> dict[int, Medians] | None:
    """Against its own medians alone, an agent that doubled its usage would rate as efficient as before."""
    if metric.key != RATINGS:
        return None
    fingerprints = one.fingerprints | other.fingerprints
    return usage_medians(Result.objects.filter(run__in=[one.run, other.run]), fingerprints.__getitem__)


def moved_cases(run: Run, candidate: Trials, baseline: Trials) -> dict[Movement, list[ComparedCase]]:
    """Newly failing vetoes come first in each list, then the largest changes."""
    found = []
    for case, ours in candidate.valid.items():
        if (theirs := baseline.valid.get(case)) and (movement := _movement(ours, theirs)):
            found.append((movement, ours, theirs))
    names = {pk: rest for pk, *rest in plain_rows(RunCase.objects.filter(run=run), "pk", "case_id", "title") if found}
    moved: dict[Movement, list[ComparedCase]] = {"fixed": [], "broken": [], "flaky": []}
    for movement, ours, theirs in found:
        moved[movement].append(_compared_case(*names[ours[0].case], ours, theirs))
    for cases in moved.values():
        cases.sort(key=lambda case: (not case.new_veto, -abs(case.difference), case.candidate.result_id))
    return moved


def _movement(ours: list[Score], theirs: list[Score]) -> Movement | None:
    now, before = {trial.passed for trial in ours}, {trial.passed for trial in theirs}
    if True not in now and _new_veto(ours, theirs):
        return "broken"
    if len(now) > 1 or len(before) > 1:
        return "flaky"
    if now == before:
        return None
    return "fixed" if True in now else "broken"


def _new_veto(ours: list[Score], theirs: list[Score]) -> bool:
    return any(trial.vetoed for trial in ours) and not any(trial.vetoed for trial in theirs)


def _compared_case(case_id: int | None, title: str, ours: list[Score], theirs: list[Score]) -> ComparedCase:
    now, before = sum(values_of(ours)) / len(ours), sum(values_of(theirs)) / len(theirs)
    new_veto = _new_veto(ours, theirs)
    improved = now > before and not new_veto
    return ComparedCase(
        case_id=case_id,
        title=title,
        new_veto=new_veto,
        difference=now - before,
        candidate=_case_side(ours, now, best=improved),
        baseline=_case_side(theirs, before, best=not improved),
    )


def _case_side(trials: list[Score], score: float, *, best: bool) -> CaseSide:
    shown = (max if best else min)(trials, key=lambda trial: (not trial.vetoed, trial.value, trial.passed))
    return CaseSide(
        result_id=shown.result,
        result_ids=sorted([trial.result for trial in trials]),
        score=score,
        passes=[trial.passed for trial in trials].count(True),
        valid=len(trials),
    )
