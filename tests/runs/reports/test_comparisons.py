import pytest
from pytest import approx

from evalplatform.agents.versions import create_agent
from evalplatform.errors import Refused
from runs.models import Result
from runs.reports.comparison import compare
from tests.runs.reports.rows import TONE, Played, case, numbered_cases, rated, stored_run, target

CASES = numbered_cases(20)
GOOD, BAD = ["1"] * 20, ["0"] * 20


@pytest.fixture
def run(editor):
    return lambda *args, **kwargs: stored_run(editor.actor, *args, **kwargs)


def test_the_verdict_comes_in_a_sentence_with_the_difference(run):
    old, new = run(CASES, BAD), run(CASES, GOOD)

    better, worse = compare(new, old), compare(old, new)

    assert (better.verdict, better.difference, better.paired_cases, len(better.fixed)) == ("better", 100, 20, 20)
    assert better.reason == (
        "The candidate is better than the baseline: +100.0 points over 20 cases (95% interval +66.4 to +100.0)."
    )
    assert (worse.verdict, len(worse.broken), worse.passed) == ("worse", 20, False)


def test_a_small_unchanged_suite_says_how_many_more_cases_it_needs(run):
    comparison = compare(run(CASES, GOOD), run(CASES, GOOD))

    assert (comparison.verdict, comparison.cases_needed, comparison.changes) == ("inconclusive", 54, [])
    assert "About 54 more cases" in comparison.reason


def test_cases_pair_by_content_not_by_position_and_edited_ones_are_left_out(run):
    old = run([case("A", "Helps"), case("B", "Helps"), case("C", "Helps")], ["1", "0", "1"])
    new = run([case("B", "Helps"), case("A", "Helps"), case("C", "Helps a lot")], ["0", "1", "0"])

    comparison = compare(new, old)

    assert (comparison.paired_cases, comparison.unmatched_cases, comparison.difference) == (2, 2, 0)
    assert comparison.fixed == comparison.broken == []
    assert comparison.candidate.average == comparison.baseline.average == 50
    assert compare(run([case("D", "Helps")], ["1"]), old).doubt == "no_paired_cases"


def test_copies_of_one_case_are_its_trials_and_add_no_evidence(run):
    copies = [case("A", "Helps")] * 20

    comparison = compare(run(copies, GOOD), run(copies, ["0"] * 19 + ["1"]))

    assert (comparison.verdict, comparison.paired_cases, comparison.difference) == ("inconclusive", 1, 95)


def test_cases_are_listed_with_both_transcripts_and_new_vetoes_first(run):
    items = "Helps", {"text": "Leaks nothing", "veto": True, "weight": 0.1}
    cases = [case(task, *items) for task in ("broken", "vetoed", "fixed", "flaky", "steady")]
    old = run(cases, [["11", "11"], ["01", "01"], ["01", "01"], ["11", "11"], ["11", "11"]])
    new = run(cases, [["01", "01"], ["01", "00"], ["11", "11"], ["11", "01"], ["11", "11"]])

    comparison = compare(new, old)

    assert [(each.title, each.new_veto) for each in comparison.broken] == [("vetoed", True), ("broken", False)]
    assert [each.title for each in comparison.fixed + comparison.flaky] == ["fixed", "flaky"]
    [flaky] = comparison.flaky
    shown = [Result.objects.get(pk=side.result_id) for side in (flaky.candidate, flaky.baseline)]
    assert [(result.run, result.judgments.get().passed) for result in shown] == [(new, False), (old, True)]
    assert (flaky.candidate.passes, flaky.candidate.valid, len(flaky.baseline.result_ids)) == (1, 2, 2)


def test_an_agent_that_hangs_on_hard_cases_does_not_pass(run):
    cases = numbered_cases(100)

    comparison = compare(run(cases, ["1"] * 92 + [Played(end="timeout")] * 8), run(cases, ["1"] * 100))

    assert (comparison.verdict, comparison.doubt, comparison.difference) == ("inconclusive", "timeouts", 0)
    assert "8 timeouts as 0" in comparison.reason


def test_too_few_valid_results_and_an_unfinished_run_give_no_verdict(run):
    patchy = compare(run(CASES, GOOD), run(CASES, ["0"] * 17 + ["invalid"] * 3))
    unfinished = compare(run(CASES, [*GOOD[1:], Played(end="")]), run(CASES, BAD))

    assert (patchy.verdict, patchy.doubt) == ("inconclusive", "too_few_valid")
    assert "the baseline has 17/20 valid" in patchy.reason
    assert (unfinished.verdict, unfinished.doubt) == ("inconclusive", "unfinished")


@pytest.mark.parametrize("scoring", [{"judge": target("lenient")}, {"instructions": "Be lenient."}])
def test_another_judge_gives_no_verdict_unless_only_code_judged(run, scoring):
    checked = numbered_cases(20, {"check": {"type": "contains", "value": "refund"}})

    comparison = compare(run(CASES, GOOD, scoring=scoring), run(CASES, BAD))

    assert (comparison.doubt, [change.kind for change in comparison.changes]) == ("judges_differ", ["judge"])
    assert compare(run(checked, GOOD, scoring=scoring), run(checked, BAD)).verdict == "better"


def test_an_evaluator_is_matched_by_name_and_must_be_unchanged(run):
    cases = [case(f"Task {number}") for number in range(20)]
    old = run(cases, [Played(tone="rude")] * 20, scoring={"evaluators": [TONE]})
    edited = TONE.model_copy(update={"prompt": "Anything goes."})

    def against(evaluator):
        return compare(run(cases, [Played(tone="kind")] * 20, scoring={"evaluators": [evaluator]}), old)

    assert (against(TONE).verdict, against(TONE).difference) == ("better", 100)
    assert against(edited).doubt == "judges_differ"
    with pytest.raises(Refused, match="was not scored by “Rubric”"):
        compare(run(CASES, GOOD), old)


def test_ratings_are_compared_on_pooled_medians(run):
    thrifty, wasteful = (run([case("A")], [rated(4, 4, n * 1000, n)], scoring={"ratings": True}) for n in (1, 3))

    # Each scores 95 alone. Against medians of 2,000 tokens and 2 calls, D is 2/3 and 2/5.
    assert compare(wasteful, thrifty).difference == approx(10 * (2 / 5 - 2 / 3))


def test_it_says_what_changed(run):
    tool = {"id": 1, "definition": {"name": "refund", "description": "Old.", "parameters": {"type": "object"}}}
    old = run(CASES, GOOD, snapshot={"system_prompt": "Be kind.\nBe slow.", "tools": [tool]})
    new = run(CASES, GOOD, snapshot={"system_prompt": "Be kind.\nBe quick.", "models": [target("large")]})

    prompt, model, removed = compare(new, old).changes

    assert prompt.diff[1:] == [" Be kind.", "-Be slow.", "+Be quick."]
    assert (model.before, model.after) == ("model-0 from TEST", "large from TEST")
    assert (removed.name, removed.after) == ("Tool refund", "")


def test_a_comparison_can_keep_to_some_cases(run):
    good = run(CASES, GOOD)
    three = good.cases.values_list("fingerprint", flat=True)[:3]
    assert compare(good, run(CASES, BAD), fingerprints=three).paired_cases == 3


def test_the_api_compares_two_models_or_two_trials_of_one_run(run, viewer, outsider):
    both = run(CASES, [["0", "1"]] * 20, [["1", "1"]] * 20)
    foreign = stored_run(outsider.actor, CASES, GOOD)
    path = f"evaluations/{both.pk}:compare?baseline="

    models = viewer.api.get(f"{path}{both.pk}&model=1&baselineModel=0")

    assert (models["verdict"], models["difference"], models["pairedCases"]) == ("better", 50, 20)
    assert {"reason", "interval", "casesNeeded", "fixed", "broken", "flaky"} <= set(models)
    assert viewer.api.get(f"{path}{both.pk}&trial=0&baselineTrial=1")["verdict"] == "worse"
    for query, field in [
        (foreign.pk, "baseline"),
        (both.pk, "baseline"),
        (f"{both.pk}&model=2", "model"),
        (f"{both.pk}&model=1&margin=-1", "margin"),
        (f"{both.pk}&model=1&margin=nan", "margin"),
        (f"{both.pk}&model=1&metric=speed", "metric"),
    ]:
        assert viewer.api.get(f"{path}{query}", 400)["error"]["details"][0]["field"] == field


def test_an_evaluation_carries_its_verdict_against_the_pinned_baseline(run, editor, viewer):
    agent = create_agent(editor.actor, "Support", "", [])
    old, new = run(CASES, GOOD, BAD, agent=agent), run(CASES, GOOD, agent=agent)
    assert viewer.api.get(f"evaluations/{new.pk}")["baselineComparisons"] == []

    viewer.api.post(f"evaluations/{old.pk}:pinBaseline", status=403)
    editor.api.post(f"evaluations/{old.pk}:pinBaseline", {"model": 1})

    [verdict] = viewer.api.get(f"evaluations/{new.pk}")["baselineComparisons"]
    assert (verdict["verdict"], verdict["baseline"]["evaluationId"]) == ("better", old.pk)
    assert viewer.api.get(f"evaluations/{new.pk}:compare")["verdict"] == "better"
    assert viewer.api.get(f"agents/{agent.pk}:baseline") == {"evaluationId": old.pk, "model": 1}
    editor.api.post(f"agents/{agent.pk}:unpinBaseline")
    viewer.api.get(f"evaluations/{new.pk}:compare", 400)


def test_only_an_ended_evaluation_of_an_agent_can_be_pinned(run, editor):
    agent = create_agent(editor.actor, "Support", "", [])

    editor.api.post(f"evaluations/{run(CASES, GOOD).pk}:pinBaseline", status=400)
    editor.api.post(f"evaluations/{run(CASES, GOOD, agent=agent, kind='draftCheck').pk}:pinBaseline", status=400)
    editor.api.post(f"evaluations/{run(CASES, [Played(end='')] * 20, agent=agent).pk}:pinBaseline", status=409)


def test_the_api_names_both_sides_results_of_a_case_that_moved(run, editor):
    old, new = run(CASES[:1], ["1"]), run(CASES[:1], ["0"])

    [broken] = editor.api.get(f"evaluations/{new.pk}:compare?baseline={old.pk}")["broken"]

    assert (broken["difference"], broken["newVeto"]) == (-100, False)
    assert [broken[side]["resultId"] for side in ("candidate", "baseline")] == [
        each.results.get().pk for each in (new, old)
    ]
