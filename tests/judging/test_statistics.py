from math import comb, sqrt

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from judging.statistics.averages import average_score, enough_valid, pass_k, reaches
from judging.statistics.intervals import Sample
from judging.statistics.verdicts import PASSING, Side, cases_needed, decide, verdict_of
from tests.benchmarks import statistics as simulation
from tests.benchmarks.statistics import World

scores = st.lists(st.floats(0, 100), min_size=1, max_size=40)


def side(values, timeouts=0):
    """One trial of each case; the cases that timed out come last."""
    hung = dict.fromkeys(range(len(values), len(values) + timeouts), 1)
    return Side({case: [value] for case, value in enumerate(values)}, len(values) + timeouts, hung)


def test_five_passes_out_of_five_are_not_certainty():
    assert average_score([[100]] * 5).interval == approx((56.55, 100), abs=0.01)


def test_more_trials_of_the_same_cases_do_not_count_as_more_cases():
    assert average_score([[100] * 20] * 5).interval == average_score([[100]] * 5).interval


def test_a_case_with_many_valid_trials_weighs_no_more_than_another():
    assert average_score([[100, 100, 100], [0], []]).mean == 50


def test_no_scores_have_no_average():
    assert average_score([[], []]) is None
    assert pass_k({}) == {}


@given(scores)
def test_an_interval_holds_the_average_within_the_scale_and_is_never_zero_wide(values):
    sample = Sample.of(values, 0, 100)
    low, high = sample.interval

    assert 0 <= low <= sample.mean <= high <= 100
    assert high - low > 5


@given(scores)
def test_turning_the_scale_over_turns_the_interval_over(values):
    low, high = Sample.of(values, 0, 100).interval

    assert Sample.of([100 - value for value in values], 0, 100).interval == approx((100 - high, 100 - low), abs=1e-3)


@given(scores)
def test_more_cases_like_these_narrow_the_interval(values):
    (low, high), (new_low, new_high) = (Sample.of(values * copies, 0, 100).interval for copies in (1, 4))

    assert new_high - new_low < high - low


def test_many_distinct_scores_give_the_normal_interval():
    sample = Sample.of([position / 100 for position in range(10_001)], 0, 100)

    assert sample.interval == approx((50 - 1.96 * sample.standard_error, 50 + 1.96 * sample.standard_error), abs=0.005)


def test_paired_passes_and_fails_give_tangos_interval():
    size, fixed, broken = 50, 1, 1
    low = Sample.of([1] * fixed + [-1] * broken + [0] * 48, -1, 1).interval[0]

    # Tango's statistic, with the likeliest rate of broken cases for a difference of `low`.
    b = -fixed - broken + (2 * size - fixed + broken) * low
    rate = (sqrt(b**2 + 8 * size * broken * low * (1 - low)) - b) / (4 * size)
    assert (fixed - broken - size * low) / sqrt(size * (2 * rate + low * (1 - low))) == approx(1.96, abs=0.001)


@pytest.mark.parametrize("size", [10, 50, 500])
def test_exact_coverage_of_a_pass_rate_is_at_least_93_percent_without_being_wasteful(size):
    intervals = [Sample.of([1] * passes + [0] * (size - passes), 0, 1).interval for passes in range(size + 1)]
    coverages = [
        sum(
            comb(size, passes) * rate**passes * (1 - rate) ** (size - passes)
            for passes, (low, high) in enumerate(intervals)
            if low <= rate <= high
        )
        for rate in (percent / 100 for percent in range(50, 100))
    ]

    assert min(coverages) >= 0.93
    assert sum(coverages) / len(coverages) < 0.975


@pytest.mark.parametrize("size", [10, 50])
def test_exact_error_rates_of_verdicts_on_passes_and_fails_are_at_most_5_percent(size):
    verdicts = {
        (fixed, broken): decide(
            side([100] * fixed + [0] * (size - fixed)), side([0] * (size - broken) + [100] * broken)
        )
        for fixed in range(size + 1)
        for broken in range(size + 1 - fixed)
    }

    def chance(of, fixing, breaking):
        return sum(
            comb(size, fixed)
            * comb(size - fixed, broken)
            * fixing**fixed
            * breaking**broken
            * (1 - fixing - breaking) ** (size - fixed - broken)
            for (fixed, broken), decision in verdicts.items()
            if decision.verdict in of
        )

    flips = [percent / 100 for percent in range(26)]
    assert max(chance(("better", "worse"), flip, flip) for flip in flips) <= 0.05
    assert max(chance(PASSING, flip, flip + 0.05) for flip in flips) <= 0.05


@pytest.mark.parametrize("size", [10, 50])
@pytest.mark.parametrize("world", [World(0.5, 4, "partial", "varied"), World(0.9, 4, "binary", "varied")])
def test_simulated_agents_are_rarely_misjudged(world, size):
    # 200 repeats leave about three points of simulation error; the benchmark runs ten times as many.
    assert simulation.coverage(world, size, 200)[0] >= 0.91
    assert simulation.false_alarms(world, size, 200) <= 0.08
    assert simulation.false_passes(world, size, 200, broken_outright=True) <= 0.05


def test_an_agent_that_times_out_on_8_percent_of_its_cases_does_not_pass():
    decisions = simulation.decisions(World(0.9, 1, "binary", "certain"), 500, 30, timeouts=0.08)

    assert {(decision.verdict, decision.doubt) for decision in decisions} == {("inconclusive", "timeouts")}


def test_pass_k_is_the_chance_that_k_trials_of_a_case_all_pass():
    rates = pass_k({(4, 4): 1, (2, 4): 1, (0, 4): 1, (1, 1): 1})

    assert {k: rate.mean for k, rate in rates.items()} == approx({1: 2.5 / 4, 2: (1 + 1 / 6) / 3, 3: 1 / 3, 4: 1 / 3})


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [
        ((0.1, 9), "better"),
        ((0, 9), "no_worse"),
        ((-4.9, -1), "no_worse"),
        ((-5, -0.1), "worse"),
        ((-5, 0), "inconclusive"),
    ],
)
def test_the_verdict_is_the_first_that_fits(interval, verdict):
    assert verdict_of(interval, 5) == verdict


def test_ten_fixed_and_nine_broken_of_fifty_is_noise():
    decision = decide(side([100] * 10 + [0] * 9 + [0] * 31), side([0] * 10 + [100] * 9 + [0] * 31))

    assert (decision.verdict, decision.doubt) == ("inconclusive", "too_few_cases")
    assert (decision.difference.mean, decision.difference.standard_error) == approx((2, 8.80), abs=0.005)


def test_the_cases_needed_are_the_fewest_that_settle_it():
    needed = cases_needed(decide(side([100] * 20), side([100] * 20)).difference, 5)

    verdicts = [decide(side([100] * size), side([100] * size)).verdict for size in (19 + needed, 20 + needed)]
    assert verdicts == ["inconclusive", "no_worse"]


def test_no_number_of_cases_proves_an_equal_agent_better():
    assert cases_needed(decide(side([100] * 20), side([100] * 20)).difference, 0) is None


def test_better_falls_to_no_worse_when_only_that_survives_the_timeouts():
    baseline = side([0] * 30 + [100] * 970)

    assert decide(side([100] * 1000), baseline).verdict == "better"
    assert decide(side([100] * 970, timeouts=30), baseline).verdict == "no_worse"


@given(scores, scores, st.integers(0, 4))
def test_timeouts_never_help_a_candidate(ours, theirs, timeouts):
    if decide(side(ours, timeouts), side(theirs), 30).verdict in PASSING:
        assert decide(side(ours + [0] * timeouts), side(theirs), 30).verdict in PASSING


def test_a_verdict_needs_90_percent_valid_on_both_sides_and_one_judge():
    good, bad, patchy = side([100] * 100), side([0] * 100), Side({case: [0] for case in range(89)}, 100)

    assert decide(good, bad).verdict == "better"
    assert decide(bad, good).verdict == "worse"
    assert decide(good, patchy).doubt == decide(patchy, good).doubt == "too_few_valid"
    assert decide(good, bad, same_judge=False).doubt == "judges_differ"
    assert (enough_valid(9, 10), enough_valid(899, 1000), enough_valid(0, 0)) == (True, False, False)


def test_an_average_equal_to_the_bar_reaches_it_despite_rounding():
    assert reaches((0.1 + 0.7) * 100, 80)
    assert not reaches(79.999, 80)
