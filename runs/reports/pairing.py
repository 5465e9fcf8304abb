"""One model of one run as a side of a comparison, and what became of each case between two sides."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter
from typing import Literal

from evalplatform.errors import Refused
from judging.statistics.verdicts import Side
from runs.models import Run
from runs.reports.metrics import Metric
from runs.reports.scores import Medians, Score, plain_rows, read_results, read_scores, usage_medians
from runs.snapshot import RATINGS

Movement = Literal["fixed", "broken", "flaky"]

_RESULT, _PASSED, _VETOED = attrgetter("result"), attrgetter("passed"), attrgetter("vetoed")
_MERIT = attrgetter("value", "passed")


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
    """A run's results and cases, each read once however many of its models are compared."""

    def __init__(self, run: Run, only: Collection[str] | None) -> None:
        self.run = run
        self.results = read_results(run.results.all())
        self.fingerprints: dict[int, str] = dict(plain_rows(run.cases.all(), "pk", "fingerprint"))
        self.chosen = self.results
        if only is not None:
            wanted = set(only)
            self.chosen = [row for row in self.results if self.fingerprints[row[1]] in wanted]

    def trials(self, contender: Contender, metric: Metric, medians: Mapping[int, Medians] | None) -> "Trials":
        model, trial = contender.model, contender.trial
        results = [row for row in self.chosen if row[2] == model and (trial is None or row[3] == trial)]
        return Trials(read_scores(self.run, metric, results, medians), self.fingerprints)


class Trials:
    """A side's scores by fingerprint. Copies of one case in a run count as further trials of that case."""

    def __init__(self, scores: list[Score], fingerprints: dict[int, str]) -> None:
        self.valid: dict[str, list[Score]] = defaultdict(list)
        values: dict[str, list[float]] = defaultdict(list)
        unscored = []
        for score in scores:
            if (value := score.value) is None:
                unscored.append(score)
            else:
                self.valid[case := fingerprints[score.case]].append(score)
                values[case].append(value)
        self.cases = {fingerprints[score.case] for score in unscored}.union(values)
        timeouts = Counter(fingerprints[score.case] for score in unscored if score.timed_out)
        self.side = Side(values, len(scores), timeouts)


def pooled_medians(metric: Metric, one: RunRows, other: RunRows) -> dict[int, Medians] | None:
    """Against its own medians alone, an agent that doubled its usage would rate as efficient as before."""
    if metric.key != RATINGS:
        return None
    fingerprints = one.fingerprints | other.fingerprints
    return usage_medians(one.results if one is other else chain(one.results, other.results), fingerprints.__getitem__)


def moved_cases(run: Run, candidate: Trials, baseline: Trials) -> dict[Movement, list[ComparedCase]]:
    """Newly failing vetoes come first in each list, then the largest changes."""
    names = {row[0]: row[1:] for row in plain_rows(run.cases.all(), "pk", "case_id", "title")}
    moved: dict[Movement, list[ComparedCase]] = {"fixed": [], "broken": [], "flaky": []}
    for case, ours in candidate.valid.items():
        if not (theirs := baseline.valid.get(case)):
            continue
        new_veto = any(map(_VETOED, ours)) and not any(map(_VETOED, theirs))
        if not (movement := _movement(set(map(_PASSED, ours)), set(map(_PASSED, theirs)), new_veto)):
            continue
        now, before = candidate.side.means[case], baseline.side.means[case]
        improved = now > before and not new_veto
        case_id, title = names[ours[0].case]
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


def _case_side(trials: list[Score], score: float, *, best: bool) -> CaseSide:
    shown = max(trials, key=_MERIT) if best else next(filter(_VETOED, trials), None) or min(trials, key=_MERIT)
    return CaseSide(
        result_id=shown.result,
        result_ids=sorted(map(_RESULT, trials)),
        score=score,
        passes=sum(map(_PASSED, trials)),
        valid=len(trials),
    )
