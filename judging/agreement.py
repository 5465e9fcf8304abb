"""How well a judge's verdicts match a person's, with 95% intervals."""

from collections import Counter
from collections.abc import Iterable
from math import sqrt
from statistics import NormalDist
from typing import NamedTuple, Self

from judging.statistics.intervals import Interval, Sample

_Z = NormalDist().inv_cdf(0.975)
# Added to each count for kappa's interval. An empty cell would otherwise read as certainty.
_PADDING = 0.5


class Estimate(NamedTuple):
    value: float
    interval: Interval


class Tally(NamedTuple):
    """Pairs of verdicts. The person's counts as the truth."""

    agreed_passes: int = 0
    agreed_fails: int = 0
    false_passes: int = 0
    false_fails: int = 0

    @classmethod
    def of(cls, pairs: Iterable[tuple[bool, bool]]) -> Self:
        """Each pair is the judge's verdict, then the person's."""
        counts = Counter(pairs)
        return cls(counts[True, True], counts[False, False], counts[True, False], counts[False, True])

    @property
    def size(self) -> int:
        return sum(self)

    @property
    def agreement(self) -> Estimate | None:
        return _rate(self.agreed_passes + self.agreed_fails, self.size)

    @property
    def false_pass_rate(self) -> Estimate | None:
        """Of the items that the person failed, the share that the judge passed."""
        return _rate(self.false_passes, self.false_passes + self.agreed_fails)

    @property
    def kappa(self) -> Estimate | None:
        """Cohen's κ, which is undefined when both gave one and the same verdict throughout."""
        if self.size in (self.agreed_passes, self.agreed_fails):
            return None
        value, _ = _kappa(*self)
        centre, error = _kappa(*(count + _PADDING for count in self))
        reach = _Z * error + 0.5 / self.size  # with a continuity correction, since counts move in whole steps
        low, high = max(centre - reach, -1), min(centre + reach, 1)
        return Estimate(value, (min(low, value), max(high, value)))


def _rate(count: int, size: int) -> Estimate | None:
    return Estimate(count / size, Sample.of([1] * count + [0] * (size - count), 0, 1).interval) if size else None


def _kappa(*counts: float) -> tuple[float, float]:
    """κ and its large-sample standard error, by the delta method, from counts in a Tally's order."""
    size = sum(counts)
    shares = both, neither, only_judge, only_person = [count / size for count in counts]
    judge, person = both + only_judge, both + only_person
    chance = judge * person + (1 - judge) * (1 - person)
    kappa = (both + neither - chance) / (1 - chance)
    influences = [
        1 - (1 - kappa) * (judge + person),
        1 - (1 - kappa) * (2 - judge - person),
        -(1 - kappa) * (1 - judge + person),
        -(1 - kappa) * (1 + judge - person),
    ]
    cells = list(zip(shares, influences, strict=True))
    mean = sum(share * influence for share, influence in cells)
    variance = sum(share * (influence - mean) ** 2 for share, influence in cells)
    return kappa, sqrt(variance / size) / (1 - chance)
