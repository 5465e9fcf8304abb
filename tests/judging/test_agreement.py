import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judging.agreement import Tally


def test_hand_worked_figures():
    pairs = [(True, True)] * 140 + [(False, False)] * 190 + [(True, False)] * 19 + [(False, True)] * 17

    tally = Tally.of(pairs)

    assert tally == (140, 190, 19, 17)
    assert (f"{tally.agreement.value:.1%}", f"{tally.kappa.value:.2f}") == ("90.2%", "0.80")
    assert tally.false_pass_rate.value == 19 / 209
    # Cohen's own approximation of the standard error gives 0.799 ± 0.062.
    assert tally.kappa.interval == pytest.approx((0.737, 0.861), abs=0.01)


def test_what_cannot_be_known_is_none():
    assert (Tally().agreement, Tally().kappa, Tally().false_pass_rate) == (None, None, None)
    assert (Tally(agreed_passes=9).kappa, Tally(agreed_passes=9).false_pass_rate) == (None, None)


def test_a_judge_that_passes_everything_has_a_kappa_of_zero():
    assert Tally(agreed_passes=90, false_passes=10).kappa.value == pytest.approx(0)


@given(st.builds(Tally, *[st.integers(0, 300)] * 4))
def test_an_interval_holds_its_value_and_is_never_zero_wide(tally):
    for value, (low, high) in filter(None, [tally.agreement, tally.kappa, tally.false_pass_rate]):
        assert -1 <= low <= value <= high <= 1
        assert low < high


@pytest.mark.parametrize("size", [20, 50, 200])
@pytest.mark.parametrize("truth", [Tally(140, 190, 19, 17), Tally(85, 7, 5, 3), Tally(30, 30, 20, 20)])
def test_kappas_interval_covers_the_truth(truth, size):
    pairs, draw = [(True, True), (False, False), (True, False), (False, True)], random.Random(1)

    kappas = list(filter(None, (Tally.of(draw.choices(pairs, truth, k=size)).kappa for _ in range(2000))))

    assert sum(low <= truth.kappa.value <= high for _, (low, high) in kappas) / len(kappas) >= 0.93
