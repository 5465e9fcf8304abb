"""95% intervals for the mean of bounded values, one value a case. docs/statistics.md explains the method."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from math import fsum, sqrt
from typing import Self

Interval = tuple[float, float]

_Z = 1.959963984540054
_BINS = 2000
_BISECTIONS = 24


@dataclass(frozen=True)
class Sample:
    """Values known to lie between `least` and `most`."""

    size: int
    mean: float
    variance: float  # divided by the size
    deviations: list[tuple[float, float]]  # from the mean, each with its share of the values
    least: float
    most: float
    corrected: bool = False  # the score test counts one case fewer, as a sample variance does

    @classmethod
    def of(cls, values: Iterable[float], least: float, most: float, *, corrected: bool = False) -> Self:
        """There must be at least one value."""
        counts = Counter(values)
        size = counts.total()
        mean = min(max(fsum(value * count for value, count in counts.items()) / size, least), most)
        variance = fsum((value - mean) ** 2 * count for value, count in counts.items()) / size
        if len(counts) > _BINS:
            counts = _binned(counts, least, (most - least) / _BINS)
        deviations = [(value - mean, count / size) for value, count in counts.items()]
        return cls(size, mean, variance, deviations, least, most, corrected)

    @property
    def standard_error(self) -> float | None:
        return sqrt(self.variance / (self.size - 1)) if self.size > 1 else None

    @property
    def interval(self) -> Interval:
        below, above = self.mean - self.least, self.most - self.mean
        mirrored = [(-deviation, share) for deviation, share in self.deviations]
        low = self.mean - self._reach(self.deviations, below, above)
        high = self.mean + self._reach(mirrored, above, below)
        return max(low, self.least), min(high, self.most)

    def _reach(self, deviations: list[tuple[float, float]], room: float, room_behind: float) -> float:
        """How far below the mean the truth may lie, given `room` down to the least possible value."""
        if room <= 0:
            return 0
        # The score interval alone is too short on the side facing a nearby bound, and for a few spread-out values.
        student = _student_quantile(self.size - 1) * (self.standard_error or 0)
        span = room + room_behind
        widest = room - span * _corrected_wilson_low(room / span, self.size)
        return max(_score_reach(deviations, room, max(self.size - self.corrected, 1)), min(student, widest))


def _score_reach(deviations: list[tuple[float, float]], room: float, size: int) -> float:
    """Invert the score test, whose variance is that of the likeliest distribution with the mean under test.

    That distribution may put weight on the least possible value even if no case had it, which keeps equal values from
    giving certainty. On passes and fails this is Wilson's interval, and on their paired differences Tango's.
    """
    near, far = room * _Z**2 / (size + _Z**2), room
    for _ in range(_BISECTIONS):
        reach = (near + far) / 2
        tilt = _Z**2 / (size * reach)
        if sum(share * (gap + reach) / (1 + tilt * (gap + reach)) for gap, share in deviations) < 0:
            near = reach
        else:
            far = reach
    return near


def _corrected_wilson_low(rate: float, size: int) -> float:
    """With continuity correction. Values at the two bounds vary the most, so no sample needs a lower end than this."""
    rate = max(rate - 0.5 / size, 0)
    spread = _Z * sqrt(size * rate * (1 - rate) + _Z**2 / 4)
    return (size * rate + _Z**2 / 2 - spread) / (size + _Z**2)


def _student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t, to within 0.01."""
    if freedom < 3:
        return 4.303 if freedom == 2 else 12.706
    return _Z + 2.37227 / freedom + 2.8225 / freedom**2 + 2.55585 / freedom**3 + 1.58953 / freedom**4


def _binned(counts: Counter[float], least: float, width: float) -> Counter[float]:
    """Merge close values into their mean, which bounds the work of an interval."""
    sizes: Counter[int] = Counter()
    sums: dict[int, float] = {}
    for value, count in counts.items():
        position = int((value - least) / width)
        sizes[position] += count
        sums[position] = sums.get(position, 0) + value * count
    merged: Counter[float] = Counter()
    for position, size in sizes.items():
        merged[sums[position] / size] += size
    return merged
