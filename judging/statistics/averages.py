"""Averages over cases. A case's trials are not independent, so they are averaged first."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from math import comb

from judging.statistics.intervals import Sample

LEAST_VALID_PERCENT = 90
_ROUNDING = 1e-9


def average_score(cases: Iterable[Sequence[float]]) -> Sample | None:
    """Takes each case's valid scores, 0–100. None when there is no score."""
    means = [sum(scores) / len(scores) for scores in cases if scores]
    return Sample.of(means, 0, 100) if means else None


def pass_k(cases: Mapping[tuple[int, int], int]) -> dict[int, Sample]:
    """The chance that k trials of a case all pass, by k. Takes the number of cases by (passes, valid trials).

    A case with fewer than k valid trials says nothing about k, and is left out of it.
    """
    samples = {}
    for k in range(1, max((valid for _, valid in cases), default=0) + 1):
        chances: Counter[float] = Counter()
        for (passes, valid), count in cases.items():
            if valid >= k:
                chances[comb(passes, k) / comb(valid, k)] += count
        samples[k] = Sample.of(chances.elements(), 0, 1)
    return samples


def enough_valid(valid: int, total: int) -> bool:
    return valid > 0 and valid * 100 >= total * LEAST_VALID_PERCENT


def reaches(average: float, bar: float) -> bool:
    """An average that equals the bar on paper reaches it, whatever floating point made of it."""
    return average >= bar - _ROUNDING
