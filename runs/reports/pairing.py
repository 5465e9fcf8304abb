"""One model of one run as a side of a comparison, and what became of each case between two sides."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Literal

from evalplatform.errors import Refused
from judging.statistics.verdicts import Side
from runs.models import EndReason, Run
from runs.reports.metrics import Metric
from runs.reports.scores import (
    Medians,
    ResultRow,
    Trial,
    plain_rows,
    read_results,
    read_scores,
    read_trials,
    usage_medians,
)
from runs.snapshot import RATINGS, RUBRIC

Movement = Literal["fixed", "broken", "flaky"]

_AS_TRIAL = attrgetter("result", "value", "passed", "vetoed")
_RESULT, _VALUE, _PASSED, _VETOED = map(itemgetter, range(4))
_MERIT = itemgetter(1, 2)


# Plain dataclasses, because a large comparison has tens of thousands of these.
@dataclass(slots=True)
class CaseSide:
    result_id: int  # the trial that best shows the change
    result_ids: list[int]  # every valid trial
    score: float
    passes: int
    valid: int


@dataclass(slots=True)
class ComparedCase:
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


class RunRows:
    """A run's rows, each read once however many of its models are compared. `only` holds the fingerprints wanted."""

    def __init__(self, run: Run, only: Collection[str] | None) -> None:
        self.run, self.only = run, None if only is None else set(only)
        self.cases = plain_rows(run.cases.all(), "pk", "fingerprint", "item_count")
        self._trials: dict[str, list[Trial]] = {}

    @cached_property
    def fingerprints(self) -> dict[int, str]:
        return {pk: fingerprint for pk, fingerprint, _ in self.cases}

    @cached_property
    def results(self) -> list[ResultRow]:
        return read_results(self.run.results.all())

    def trials(self, contender: Contender, metric: Metric, medians: Mapping[int, Medians] | None) -> Trials:
        wanted = {
            pk: fingerprint
            for pk, fingerprint, items in self.cases
            if (items or metric.key != RUBRIC) and (self.only is None or fingerprint in self.only)
        }
        model, trial = contender.model, contender.trial
        if metric.key == RATINGS:  # which score a timeout as 0
            rows = [row for row in self.results if row[2] == model and trial in (None, row[3]) and row[1] in wanted]
            valid = [_AS_TRIAL(each) for each in read_scores(self.run, metric, rows, medians) if each.value is not None]
            return Trials({row[0]: wanted[row[1]] for row in rows}, valid, [])
        results = self.run.results.filter(model_index=model, **{} if trial is None else {"trial": trial})
        cases = {pk: wanted[case] for pk, case in plain_rows(results, "pk", "case") if case in wanted}
        timeouts = [pk for (pk,) in plain_rows(results.filter(end_reason=EndReason.TIMEOUT), "pk") if pk in cases]
        if metric.key not in self._trials:
            self._trials[metric.key] = read_trials(metric)
        return Trials(cases, self._trials[metric.key], timeouts)


class Trials:
    """A side's scores by fingerprint. Copies of one case in a run count as further trials of that case."""

    def __init__(self, cases: dict[int, str], trials: list[Trial], timeouts: list[int]) -> None:
        """`cases` has the fingerprint for each of the side's results. Trials of other results are passed over."""
        self.valid: dict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            if case := cases.get(trial[0]):
                self.valid[case].append(trial)
        self.cases = set(cases.values())
        values = {case: list(map(_VALUE, own)) for case, own in self.valid.items()}
        self.side = Side(values, len(cases), Counter(cases[pk] for pk in timeouts))


def pooled_medians(metric: Metric, one: RunRows, other: RunRows) -> dict[int, Medians] | None:
    """Against its own medians alone, an agent that doubled its usage would rate as efficient as before."""
    if metric.key != RATINGS:
        return None
    fingerprints = one.fingerprints | other.fingerprints
    return usage_medians(one.results if one is other else chain(one.results, other.results), fingerprints.__getitem__)


def moved_cases(run: Run, candidate: Trials, baseline: Trials) -> dict[Movement, list[ComparedCase]]:
    """Newly failing vetoes come first in each list, then the largest changes."""
    names = {row[0]: row[1:] for row in plain_rows(run.cases.order_by("-pk"), "fingerprint", "case_id", "title")}
    moved: dict[Movement, list[ComparedCase]] = {"fixed": [], "broken": [], "flaky": []}
    for case, ours in candidate.valid.items():
        if not (theirs := baseline.valid.get(case)):
            continue
        new_veto = any(map(_VETOED, ours)) and not any(map(_VETOED, theirs))
        if not (movement := _movement(set(map(_PASSED, ours)), set(map(_PASSED, theirs)), new_veto)):
            continue
        now, before = candidate.side.means[case], baseline.side.means[case]
        improved = now > before and not new_veto
        case_id, title = names[case]
        moved[movement].append(
            ComparedCase(
                case_id=case_id,
                title=title,
                new_veto=new_veto,
                difference=now - before,
                candidate=_case_side(ours, now, best=improved),
                baseline=_case_side(theirs, before, best=not improved),
            )
        )
    for cases in moved.values():
        cases.sort(key=lambda case: (not case.new_veto, -abs(case.difference), case.candidate.result_id))
    return moved


def _movement(now: set[bool], before: set[bool], new_veto: bool) -> Movement | None:
    """Takes the outcomes of each side's trials."""
    if new_veto and True not in now:
        return "broken"
    if len(now) > 1 or len(before) > 1:
        return "flaky"
    if now == before:
        return None
    return "fixed" if True in now else "broken"


def _case_side(trials: list[Trial], score: float, *, best: bool) -> CaseSide:
    shown = max(trials, key=_MERIT) if best else next(filter(_VETOED, trials), None) or min(trials, key=_MERIT)
    return CaseSide(
        result_id=_RESULT(shown),
        result_ids=sorted(map(_RESULT, trials)),
        score=score,
        passes=sum(map(_PASSED, trials)),
        valid=len(trials),
    )
