"""From two sides' scores on the same cases to a release verdict."""

from bisect import bisect_left
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from evalplatform import limits
from judging.statistics.averages import enough_valid
from judging.statistics.intervals import Interval, Sample

Verdict = Literal["better", "no_worse", "worse", "inconclusive"]
Doubt = Literal["unfinished", "too_few_valid", "no_paired_cases", "judges_differ", "timeouts", "too_few_cases"]

DEFAULT_MARGIN = 5.0
PASSING: tuple[Verdict, ...] = ("better", "no_worse")


@dataclass
class Side:
    """One model's valid scores (0–100) and its timeouts without a score, by case."""

    scores: Mapping[Any, Sequence[float]]
    total: int  # results, valid or not
    timeouts: Mapping[Any, int] = field(default_factory=dict)

    @cached_property
    def valid(self) -> int:
        return sum(map(len, self.scores.values()))

    @cached_property
    def means(self) -> dict[Hashable, float]:
        return {case: sum(scores) / len(scores) for case, scores in self.scores.items() if scores}

    def means_of_timed_out_cases(self) -> dict[Hashable, float]:
        """With each timeout counted as 0."""
        scores = {case: self.scores.get(case, ()) for case in self.timeouts}
        return {case: sum(scores[case]) / (len(scores[case]) + count) for case, count in self.timeouts.items()}


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    doubt: Doubt | None = None  # why it is inconclusive
    difference: Sample | None = None
    with_timeouts: Sample | None = None  # the difference when the candidate's timeouts count as 0


def decide(candidate: Side, baseline: Side, margin: float = DEFAULT_MARGIN, *, same_judge: bool = True) -> Decision:
    ours, theirs = candidate.means, baseline.means
    difference = paired_difference(ours, theirs)
    strict = paired_difference(ours | candidate.means_of_timed_out_cases(), theirs) if candidate.timeouts else None
    undecided = Decision("inconclusive", None, difference, strict)
    if not (enough_valid(candidate.valid, candidate.total) and enough_valid(baseline.valid, baseline.total)):
        return replace(undecided, doubt="too_few_valid")
    if not difference:
        return replace(undecided, doubt="no_paired_cases")
    if not same_judge:
        return replace(undecided, doubt="judges_differ")

    verdict = verdict_of(difference.interval, margin)
    if strict and verdict != "worse":
        strict_verdict = verdict_of(strict.interval, margin)
        if verdict in PASSING and strict_verdict in PASSING:
            verdict = "better" if verdict == strict_verdict == "better" else "no_worse"
        elif verdict in PASSING or strict_verdict == "worse":
            return replace(undecided, doubt="timeouts")
    if verdict == "inconclusive":
        return replace(undecided, doubt="too_few_cases")
    return replace(undecided, verdict=verdict)


def paired_difference(candidate: Mapping[Hashable, float], baseline: Mapping[Hashable, float]) -> Sample | None:
    differences = [mean - baseline[case] for case, mean in candidate.items() if case in baseline]
    # Uncorrected, an unchanged agent would be called better or worse up to 5.4% of the time.
    return Sample.of(differences, -100, 100, corrected=True) if differences else None


def verdict_of(interval: Interval, margin: float) -> Verdict:
    low, high = interval
    if low > 0:
        return "better"
    if low > -margin:
        return "no_worse"
    return "worse" if high < 0 else "inconclusive"


def cases_needed(difference: Sample, margin: float) -> int | None:
    """How many more cases would give a verdict if they went like these. None if no dataset could hold enough."""

    def settled(size: int) -> bool:
        return verdict_of(replace(difference, size=size).interval, margin) != "inconclusive"

    sizes = range(difference.size + 1, limits.CASES_PER_DATASET + 1)
    position = bisect_left(sizes, True, key=settled)
    return position + 1 if position < len(sizes) else None
