import pytest
from hypothesis import given
from hypothesis import strategies as st

from judging.ratings import judge_ratings, measured_efficiency, ratings_score
from tests.judging.steps import reply, user

CHAT = [user("Sum the invoices"), reply("120")]
RATED = {"summary": "Good.", "findings": [], "correctness": 4, "efficiency": 3}
amounts = st.integers(0, 10**9)


def test_hand_worked_scores():
    models = [(4, 3, 1000, 2), (3, 4, 2000, 4), (2, 4, 4000, 8)]

    scores = [ratings_score(q, j, measured_efficiency(tokens, calls, 2000, 4)) for q, j, tokens, calls in models]

    assert [round(score, 2) for score in scores] == [94.17, 71.25, 0]


def test_a_lone_model_scores_at_most_95_and_unreported_tokens_count_as_the_median():
    assert ratings_score(4, 4, measured_efficiency(500, 0, 500, 0)) == 95
    assert measured_efficiency(None, 6, 2000, 2) == (0.5 + 0.25) / 2


@given(amounts, amounts, amounts, amounts)
def test_using_more_never_measures_better(tokens, calls, median_tokens, median_calls):
    less, more = (measured_efficiency(tokens + extra, calls + extra, median_tokens, median_calls) for extra in (0, 1))

    assert 0 <= more <= less <= 1


def test_a_finding_keeps_its_text_but_not_a_step_that_does_not_exist(call, judge, model_server):
    findings = [{"text": "Right", "step": 2}, {"text": "Slow", "step": 7}, {"text": "Tidy", "step": 0}]
    model_server.scripts["judge"] = lambda body: RATED | {"findings": findings}

    judged = call(judge_ratings, judge, "", CHAT)

    assert (judged.status, judged.correctness, judged.efficiency, judged.summary) == ("valid", 4, 3, "Good.")
    assert [(each.text, each.step) for each in judged.findings] == [("Right", 2), ("Slow", None), ("Tidy", None)]


@pytest.mark.parametrize("rating", [5, -1, 3.5, True, "high", None])
def test_a_rating_off_the_scale_is_invalid(call, judge, model_server, rating):
    model_server.scripts["judge"] = lambda body: RATED | {"correctness": rating}

    judged = call(judge_ratings, judge, "", CHAT)

    assert (judged.status, judged.correctness) == ("invalid", None)
