import pytest
from django.core.cache import cache
from django.db import connection
from django.db.models import F
from django.test.utils import CaptureQueriesContext
from pytest import approx

from evalplatform.errors import Refused
from runs.models import Judgment, Run, StoredReport
from runs.reports.filters import filter_results
from runs.reports.gate import fail_under
from runs.reports.grid import grid
from runs.reports.summary import report
from tests.runs.reports.rows import TONE, Played, case, numbered_cases, rated, stored_run

RATINGS = {"ratings": True}
VETO = {"text": "Leaks nothing", "veto": True}


def test_an_unreadable_judgment_is_left_out_of_the_average(editor):
    rubric = report(stored_run(editor.actor, numbered_cases(2), ["1", "invalid"])).models[0].rubric

    assert (rubric.average, rubric.valid, rubric.total, rubric.invalid) == (100, 1, 2, 1)
    assert rubric.interval[0] < 25


def test_no_valid_score_is_null_rather_than_zero(editor):
    model = report(stored_run(editor.actor, numbered_cases(1), [Played(end="model_error")])).models[0]

    assert (model.rubric.average, model.rubric.interval, model.rubric.pass_rate) == (None, None, None)
    assert (model.failed, model.end_reasons, model.rubric.pass_k) == (1, {"model_error": 1}, {})


def test_trials_are_averaged_within_their_case_first(editor):
    failed = Played(end="tool_error")
    run = stored_run(editor.actor, numbered_cases(2, "A", "B"), [["11", "11", "10"], ["00", failed, failed]])

    rubric = report(run).models[0].rubric

    assert rubric.average == approx(250 / 3 / 2)
    assert rubric.pass_k == approx({"1": 1 / 3, "2": 1 / 3, "3": 0})
    assert rubric.pass_rate_interval[0] < rubric.pass_rate < rubric.pass_rate_interval[1]


def test_a_case_without_items_does_not_count_against_the_rubric(editor):
    run = stored_run(editor.actor, [case("A", "Helps"), case("B")], ["1", Played()])

    assert (report(run).models[0].total, report(run).models[0].rubric.total) == (2, 1)
    assert fail_under(run, 100).outcome == "passed"


def test_ratings_match_the_hand_worked_scores(editor):
    models = [rated(4, 3, 1000, 2)], [rated(3, 4, 2000, 4)], [rated(2, 4, 4000, 8)]

    ratings = [
        model.ratings for model in report(stored_run(editor.actor, [case("A")], *models, scoring=RATINGS)).models
    ]

    assert [each.average for each in ratings] == approx([94.17, 71.25, 0], abs=0.005)
    assert [each.measured_efficiency for each in ratings] == approx([2 / 3, 1 / 2, 1 / 3])
    assert (ratings[0].correctness, ratings[0].efficiency) == (4, 3)
    assert ratings[0].correctness_interval == approx((0.83, 4), abs=0.01)  # Wilson's for one pass of one, times 4


def test_loops_and_timeouts_rate_zero_and_stay_out_of_the_medians(editor):
    looped = rated(4, 4, 90_000, 50)
    looped.end = "step_limit"
    models = [rated(4, 4, 1000, 2)], [looped], [Played(end="timeout")], [Played(end="model_error")]

    run = stored_run(editor.actor, [case("A")], *models, scoring=RATINGS)

    assert [model.ratings.average for model in report(run).models] == [95, 0, 0, None]


def test_unreported_tokens_count_as_typical(editor):
    models = [rated(4, 4, 0, 0, tokens_measured=False)], [rated(4, 4, 5000, 0)]

    unmeasured, measured = report(stored_run(editor.actor, [case("A")], *models, scoring=RATINGS)).models

    assert (unmeasured.ratings.average, measured.ratings.average) == (95, 95)
    assert (unmeasured.tokens_measured, measured.tokens_measured) == (False, True)


def test_a_rating_is_pending_until_its_cases_conversations_have_all_ended(editor):
    good = rated(4, 4, 10, 0)

    run = stored_run(editor.actor, [case("A"), case("B")], [good, good], [good, Played(end="")], scoring=RATINGS)

    assert [(model.ratings.valid, model.ratings.pending) for model in report(run).models] == [(1, 1), (1, 1)]
    assert (report(run).progress.completed, report(run).progress.queued) == (3, 1)


def test_an_evaluators_average_is_scaled_by_its_labels(editor):
    played = [Played(tone="fair"), Played(tone="kind")]
    run = stored_run(editor.actor, [case("A"), case("B")], played, scoring={"evaluators": [TONE]})

    [tone] = report(run).models[0].evaluators

    assert (tone.evaluator_display_name, tone.average, tone.pass_rate) == ("Tone", 62.5, 0.5)
    assert fail_under(run, 62.5).metric == fail_under(run, 1, "Tone").metric == "evaluator:7"


def test_cost_is_split_by_party_and_an_unknown_part_stays_unknown(editor):
    priced = Played("1", judge_cost=0.25, columns={"model_cost_usd": 1, "user_cost_usd": 0.5, "tools_cost_usd": 2})
    unpriced = Played("1", judge_cost=0.25, columns={"model_cost_usd": None})

    figures = report(stored_run(editor.actor, numbered_cases(2), [priced, priced], [priced, unpriced]))

    assert dict(figures.models[0].cost) == {"model": 2, "user": 1, "tools": 4, "judge": 0.5, "total": 7.5}
    assert dict(figures.cost) == {"model": None, "user": 1.5, "tools": 6, "judge": 1, "total": None}
    assert figures.models[1].cost_usd is None


def test_scores_by_tag_and_the_most_failed_items(editor):
    cases = [case("A", "Greets", VETO, tags=["refund", "vip"]), case("B", "Solves", "Greets", tags=["refund"])]

    figures = report(stored_run(editor.actor, cases, ["01", "10"], ["00", "invalid"]))

    by_tag = {tag.tag: [(model.average, model.valid, model.total) for model in tag.models] for tag in figures.by_tag}
    assert by_tag == {"refund": [(50, 2, 2), (0, 1, 2)], "vip": [(50, 1, 1), (0, 1, 1)]}
    assert [(item.text, item.veto, item.failed, item.judged, item.failed_by_model) for item in figures.most_failed] == [
        ("Greets", False, 3, 3, [2, 1]),
        ("Leaks nothing", True, 1, 2, [0, 1]),
    ]


def test_the_report_is_stored_when_the_run_ends_and_holds_until_it_changes(editor, django_capture_on_commit_callbacks):
    with django_capture_on_commit_callbacks(execute=True):
        run = stored_run(editor.actor, [case("A", "Helps", tags=["x"])], ["0"])
    with CaptureQueriesContext(connection) as queries:
        stored = report(run)
    assert not any("runs_result" in query["sql"] for query in queries)
    StoredReport.objects.update(revision=0)
    cache.clear()
    assert report(run) == stored

    Judgment.objects.update(score=100, passed=True, marks="1")
    Run.objects.update(revision=F("revision") + 1)

    assert report(Run.objects.get()).models[0].rubric.average == 100


def test_a_large_active_runs_scores_may_lag_but_its_progress_does_not(editor):
    run = stored_run(editor.actor, numbered_cases(2), ["1", Played(end="")], total=10_000)
    report(run)

    run.results.filter(status="queued").update(status="running")

    assert report(run).progress.running == 1


@pytest.mark.both_databases
def test_a_tag_matches_whole_and_in_its_own_case(editor):
    tags = ["vip", "VIP", "vip+", 'a"vip', ",", "x,", "é\\", "a b.*"]
    cases = [case(tag, "Helps", tags=["x,", tag, "z"] if tag != "x," else [tag]) for tag in tags]
    run = stored_run(editor.actor, cases, ["1"] * len(tags))

    for tag in tags:
        found = filter_results(run.results.order_by("pk"), run.current_pass, tag=tag)
        assert [result.case.title for result in found] == (tags if tag == "x," else [tag])


@pytest.mark.parametrize(
    ("played", "bar", "outcome", "words"),
    [
        (["1"] * 8 + ["0"] * 2, 80, "passed", "averages 80.00"),
        (["1"] * 8 + ["0"] * 2, 80.1, "failed", "under 80.1"),
        (["1"] + [Played(end="model_error")] * 3, 50, "too_few_valid", "1/4 valid"),
        (["1"] * 9 + [Played(end="model_error")], 95, "passed", "averages 100.00"),
        (["1"] * 9 + [Played(end="timeout")], 95, "failed", "90.00 with its timeouts counted as 0"),
        ([Played(end="stopped")], None, "too_few_valid", "0/1 valid"),
    ],
)
def test_the_gate(editor, played, bar, outcome, words):
    gate = fail_under(stored_run(editor.actor, numbered_cases(len(played)), played), bar)

    assert gate.outcome == outcome
    assert words in gate.models[0].reason


def test_the_gate_applies_to_every_model_and_names_an_unknown_metric(editor):
    run = stored_run(editor.actor, numbered_cases(1), ["1"], ["invalid"], ["0"])

    assert fail_under(run, 50).outcome == "failed"
    with pytest.raises(Refused, match="It has: rubric"):
        fail_under(run, 50, "ratings")


def test_filters_pick_results_by_outcome_tag_and_model(editor):
    cases = [case(task, "Helps", VETO, tags=tags) for task, tags in zip("ABC", (["é%"], ["É%", "x"], []), strict=True)]
    first = [Played("11", tone="kind"), "01", "10"]
    second = ["invalid", Played(end="timeout"), Played("11", tone="rude")]
    run = stored_run(editor.actor, cases, first, second, scoring={"evaluators": [TONE]})

    def found(**filters):
        results = filter_results(run.results.order_by("pk"), run.current_pass, **filters)
        return [f"{result.case.title}{result.model_index}" for result in results]

    assert found(outcome="not_passed") == ["B0", "C0", "C1"]
    assert found(outcome="vetoed") == ["C0"]
    assert found(outcome="failed") == ["B1"]
    assert found(outcome="invalid") == ["A1"]
    assert found(tag="é%") == ["A0", "A1"]
    assert found(tag="x", model=0, outcome="not_passed") == ["B0"]
    assert found(tag="missing") == []


def test_the_grid_has_a_cell_for_each_case_and_model(editor):
    failed = Played(end="timeout")
    run = stored_run(editor.actor, numbered_cases(1, "Helps", VETO), [["11", "10"]], [[failed, failed]])

    [row] = grid(run, None, list(run.cases.all()))

    assert [(cell.average, cell.passes, cell.valid, cell.vetoed) for cell in row.cells] == [
        (50, 1, 2, True),
        (None, 0, 0, False),
    ]
    assert [trial.end_reason for trial in row.cells[1].trials] == ["timeout", "timeout"]
    assert grid(run, None, []) == []
