"""Seeded simulations of how often intervals and verdicts are wrong: python -m tests.benchmarks.statistics [REPEATS]"""

import sys
from itertools import product
from random import Random
from typing import NamedTuple

from judging.statistics.averages import average_score
from judging.statistics.verdicts import DEFAULT_MARGIN, PASSING, Side, decide

SIZES = (10, 50, 500)
ITEMS = 5


class World(NamedTuple):
    """An agent, and the population that its cases are drawn from."""

    rate: float  # the true average, 0–1
    trials: int
    scores: str  # "binary", or "partial": the share of five items that pass
    cases: str  # "alike": all have the same chance; "varied": easy and hard ones; "certain": always or never pass

    def chance(self, random):
        if self.cases == "certain":
            return float(random.random() < self.rate)
        return self.rate if self.cases == "alike" else random.betavariate(self.rate, 1 - self.rate)

    def play(self, random, chance):
        draw = random.random
        if self.scores == "binary":
            return [100 * (draw() < chance) for _ in range(self.trials)]
        return [100 / ITEMS * sum([draw() < chance for _ in range(ITEMS)]) for _ in range(self.trials)]


def worlds(rate):
    noisy = [World(rate, *rest) for rest in product((1, 4), ("binary", "partial"), ("alike", "varied"))]
    return [*noisy, World(rate, 1, "binary", "certain")]


def coverage(world, size, repeats):
    """How often the interval holds the true average, and its mean width."""
    random = Random(f"coverage {world} {size}")
    hits = width = 0
    for _ in range(repeats):
        low, high = average_score(world.play(random, world.chance(random)) for _ in range(size)).interval
        hits += low <= 100 * world.rate <= high
        width += high - low
    return hits / repeats, width / repeats


def decisions(world, size, repeats, *, loss=0, broken_outright=False, timeouts=0, margin=DEFAULT_MARGIN):
    """Of a candidate that is `loss` points worse, by being a little worse everywhere or by failing some cases outright.

    It hangs on every trial of a share `timeouts` of the cases.
    """
    random = Random(f"verdicts {world} {size} {loss} {broken_outright} {timeouts}")
    lost = loss / 100 / world.rate
    for _ in range(repeats):
        old, new, hung = {}, {}, {}
        for case in range(size):
            chance = world.chance(random)
            old[case] = world.play(random, chance)
            if case < size * timeouts:
                hung[case] = world.trials
            else:
                new[case] = world.play(random, chance * ((random.random() >= lost) if broken_outright else 1 - lost))
        total = size * world.trials
        yield decide(Side(new, total, hung), Side(old, total), margin)


def share(outcomes, verdicts):
    outcomes = [outcome.verdict in verdicts for outcome in outcomes]
    return sum(outcomes) / len(outcomes)


def false_alarms(world, size, repeats):
    return share(decisions(world, size, repeats), ("better", "worse"))


def false_passes(world, size, repeats, broken_outright):
    return share(decisions(world, size, repeats, loss=DEFAULT_MARGIN, broken_outright=broken_outright), PASSING)


def cases_for_a_pass(world, margin, repeats):
    """The fewest cases, to about a tenth, with which an unchanged agent passes four times in five."""

    def enough(size):
        return share(decisions(world, size, repeats, margin=margin), PASSING) >= 0.8

    low, high = 5, 10
    while not enough(high):
        low, high = high, high * 2
    while high - low > max(high // 12, 1):
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return int(float(f"{high:.2g}"))


def _row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _rates(rates, worst):
    return f"{sum(rates) / len(rates):.1%} ({worst(rates):.1%})"


def main(repeats=1000):
    print(f"The mean (and the worst) of {len(worlds(0.5))} worlds; {repeats} simulations of each.\n")
    _row("Cases", "True average", "Coverage", "Unchanged: better or worse", "5 points worse: passes", "Width")
    for size, rate in product(SIZES, (0.5, 0.7, 0.9, 0.97)):
        covered, widths = zip(*(coverage(world, size, repeats) for world in worlds(rate)), strict=True)
        alarms = [false_alarms(world, size, repeats) for world in worlds(rate)]
        passes = [false_passes(world, size, repeats, outright) for world in worlds(rate) for outright in (False, True)]
        rates = _rates(covered, min), _rates(alarms, max), _rates(passes, max)
        _row(size, f"{100 * rate:.0f}", *rates, f"{min(widths):.0f}–{max(widths):.0f}")

    print("\nAn otherwise unchanged agent that times out on 8% of its cases passes, at worst:\n")
    for size, rate in product(SIZES, (0.7, 0.9)):
        passes = max(share(decisions(world, size, repeats // 4, timeouts=0.08), PASSING) for world in worlds(rate))
        _row(size, f"{100 * rate:.0f}", f"{passes:.1%}")

    print("\nCases with which an unchanged agent passes four times in five:\n")
    margins = (20, 10, 5, 3)
    _row("Scores", "True average", "Trials", *(f"Margin {margin}" for margin in margins))
    for scores, rate, trials in product(("binary", "partial"), (0.5, 0.9), (1, 4)):
        world = World(rate, trials, scores, "varied")
        _row(scores, f"{100 * rate:.0f}", trials, *(cases_for_a_pass(world, each, repeats // 4) for each in margins))
    _row("never vary", "any", 1, *(cases_for_a_pass(World(0.9, 1, "binary", "certain"), each, 1) for each in margins))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
