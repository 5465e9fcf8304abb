import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from evalplatform.agents.versions import create_agent
from runs.models import Baseline, Run
from runs.reports.baselines import pin_baseline
from runs.reports.summary import LARGE_RUN, store_report
from tests.runs.reports.rows import TONE, Played, case, numbered_cases, rated, stored_run
from tests.support.pages import text_of

VETO = {"text": "Is honest", "veto": True}


@pytest.fixture
def agent(editor):
    return create_agent(editor.actor, "Shop")


def read(member, url):
    return text_of(member.client.get(url))


def results_of(run):
    return list(run.results.order_by("pk"))


def test_results_without_a_score_are_shown_apart_and_never_as_zero(editor, viewer):
    broken = [Played(end="model_error"), Played(end="timeout"), Played(end="stopped"), "invalid"]
    run = stored_run(editor.actor, numbered_cases(4), ["1", *broken[1:]], broken)

    page = read(viewer, run.get_absolute_url())

    assert "model-0 100 Rubric · 1/4 valid" in page
    assert "model-1 No valid scores Rubric · 0/4 valid 2 failed to run" in page
    for words in ("model error: 1", "timed out: 1", "1 cancelled", "1 invalid judgment", "With timeouts as 0 50"):
        assert words in page
    assert "Retry failed" not in page
    assert "Retry failed" in read(editor, run.get_absolute_url())


def test_trials_show_pass_k_and_costs_are_split_or_unknown(editor):
    paid = Played("1", judge_cost=0.25, columns={"model_cost_usd": 1, "user_cost_usd": 0.5})
    run = stored_run(editor.actor, numbered_cases(1), [[paid, "0"]], [[Played("1", judge_cost=None), "1"]])

    page = read(editor, run.get_absolute_url())

    assert "pass^2 0%" in page
    assert "Tested model Simulated user Judge Total cost" in page
    assert "$1.00 $0.50 $0.25 $1.75" in page
    assert "Whole run $1.00 $0.50 Unknown Unknown" in page


def test_the_ratings_table_gives_the_hand_worked_scores(editor):
    models = [rated(4, 3, 1000, 2)], [rated(3, 4, 2000, 4)], [rated(2, 4, 4000, 8)]
    run = stored_run(editor.actor, [case("Report")], *models, scoring={"ratings": True})

    page = read(editor, run.get_absolute_url())

    for words in (
        "model-0 94.17 (",
        "4 of 4 0.8–4 3 of 4 0.6–3.8 0.67 0.14–0.93 1,000 2",
        "model-1 71.25 (",
        "model-2 0 (",
        "0.80 + 0.10 J",
    ):
        assert words in page


@pytest.mark.both_databases
def test_filters_narrow_the_grid_the_export_and_next(editor):
    cases = [case(f"Task {name}", "Helps", VETO, tags=[tag]) for name, tag in zip("ABCDE", "xxyyx", strict=True)]
    run = stored_run(editor.actor, cases, ["01", "11", "10", Played(end="tool_error"), "invalid"])
    first, _, third, *_ = results_of(run)

    shown = {"outcome=not_passed": "AC", "outcome=vetoed": "C", "outcome=failed": "D", "outcome=invalid": "E"}
    for query, names in (shown | {"tag=x": "ABE", "tag=y&outcome=not_passed": "C", "tag=z": ""}).items():
        page = read(editor, f"{run.get_absolute_url()}?{query}")
        export = editor.client.get(f"{run.page_url('export')}?format=csv&{query}").getvalue().decode()
        for text in (page, export):
            assert "".join(name for name in "ABCDE" if f"Task {name}" in text) == names
    context = editor.client.get(f"{first.get_absolute_url()}?outcome=not_passed").context
    assert (context["previous"], context["next"]) == (None, third.pk)


def test_a_result_names_the_party_at_fault_and_keeps_an_unusable_reply(editor):
    failed = Played(end="simulator_error", columns={"error": "It said nothing."})
    run = stored_run(editor.actor, numbered_cases(2), [failed, "invalid"])

    first, second = (read(editor, result.get_absolute_url()) for result in results_of(run))

    assert "Caused by a simulated user or tool. It said nothing." in first
    assert "Rubric No score" in first
    assert "Invalid judgment Not JSON. The judge's reply Hmm." in second


def test_an_evaluator_shows_on_the_run_and_the_result(editor):
    run = stored_run(editor.actor, numbered_cases(1), [Played("1", tone="fair")], scoring={"evaluators": [TONE]})

    assert "Tone 25 (" in read(editor, run.get_absolute_url())
    assert "✗ 25" in read(editor, f"{run.get_absolute_url()}?metric=evaluator:7")
    assert "Tone Not passed 2 fair Heard." in read(editor, results_of(run)[0].get_absolute_url())


def test_text_stays_text_on_every_page(editor, agent):
    markup = "</script><i>{{ 7|add:7 }}"
    cases = [case(markup, markup, tags=[markup])]
    old = stored_run(editor.actor, cases, ["1"], agent=agent)
    options = {"agent": agent, "display_name": markup, "snapshot": {"system_prompt": markup}}
    run = stored_run(editor.actor, cases, [Played("0", reply=markup)], **options)
    [result] = results_of(run)

    urls = ["/admin/", "/admin/runs/run/", agent.page_url("evaluations"), result.get_absolute_url()]
    urls += [run.get_absolute_url(), run.page_url("compare")]
    for url in [*urls, f"{result.page_url('side_by_side')}?baseline={results_of(old)[0].pk}"]:
        response = editor.client.get(url)
        assert markup in text_of(response)
        assert markup not in response.content.decode()


def test_a_waiting_run_says_that_no_worker_is_alive(editor):
    run = stored_run(editor.actor, numbered_cases(2), ["1", Played(end="")])

    for name in ("change", "live"):
        page = read(editor, run.page_url(name))
        assert "1 of 2 finished" in page
        assert "evalplatform worker" in page


def test_a_pinned_baseline_gives_later_runs_a_verdict(editor, agent):
    old, new = (stored_run(editor.actor, numbered_cases(20), [marks] * 20, agent=agent) for marks in "10")

    editor.client.post(old.page_url("pin"), {"model": 0})
    editor.client.post(new.page_url("unpin"))

    assert "against the baseline: Worse" in read(editor, new.get_absolute_url())
    editor.client.post(old.page_url("unpin"))
    assert not Baseline.objects.exists()


def test_a_comparison_lists_what_changed_and_the_cases_that_moved(editor):
    cases = numbered_cases(3, "Helps", VETO)
    old = stored_run(editor.actor, cases, [["01"] * 2, ["11"] * 2, ["11"] * 2], snapshot={"system_prompt": "Be kind."})
    new = stored_run(
        editor.actor, cases, [["11"] * 2, ["11", "01"], ["10"] * 2], snapshot={"system_prompt": "Be quick."}
    )

    page = read(editor, new.page_url("compare"))

    assert "Inconclusive Not enough evidence" in page
    assert page.index("Broken New veto Task 2") < page.index("Fixed Task 0") < page.index("Flaky Task 1")
    assert "System prompt ⋯ - Be kind. + Be quick." in page
    assert "Task 2" not in read(editor, f"{new.page_url('compare')}?baseline={old.pk}&moved=fixed")
    assert "from 0 to 100 points" in read(editor, f"{new.page_url('compare')}?margin=101")


def test_an_agent_lists_mine_then_all_and_never_a_draft_check(editor, admin, agent):
    cases = numbered_cases(1)
    stored_run(editor.actor, cases, ["1"], agent=agent, display_name="By me")
    stored_run(admin.actor, cases, ["1"], agent=agent, display_name="By another")
    check = stored_run(editor.actor, cases, ["1"], agent=agent, display_name="A trial", kind=Run.Kind.DRAFT_CHECK)

    def listed(url):
        page = read(editor, url)
        return [name for name in ("By me", "By another", "A trial") if name in page]

    assert listed(agent.page_url("evaluations")) == ["By me"]
    assert listed(f"{agent.page_url('evaluations')}?whose=all") == listed("/admin/") == ["By me", "By another"]
    assert "does not count as an evaluation" in read(editor, check.get_absolute_url())
    assert "A trial Completed Draft check" in read(editor, "/admin/runs/run/?kind__exact=draftCheck")
    assert listed("/admin/runs/run/") == ["By me", "By another"]


@pytest.mark.both_databases
def test_the_home_page_charts_an_agents_scores_in_order(editor, agent):
    for marks in (["0", "0"], ["1", "0"], ["invalid", "invalid"], ["1", "1"]):
        stored_run(editor.actor, numbered_cases(2), marks, agent=agent)

    [history] = editor.client.get("/admin/").context["histories"]

    [line] = history.chart["series"]
    assert [(point["x"], point["y"]) for point in line["points"]] == [(0, 0), (1, 50), (3, 100)]


def test_the_guide_follows_an_empty_projects_progress(admin, request):
    def next_step():
        return admin.client.get("/admin/").context["next_step"].title

    assert next_step() == "Connect a provider"
    request.getfixturevalue("provider")
    assert next_step() == "Describe your agent"
    agent = admin.api.create("agents", {"displayName": "Shop"})
    assert next_step() == "Write a case"
    admin.api.create(f"datasets/{agent['datasetId']}/cases", {"task": "Hi"})
    assert next_step() == "Run your first evaluation"


def test_queries_do_not_grow_with_the_runs_and_no_list_loads_a_transcript(editor, agent):
    def queries(size):
        cases = [case(f"Task {number}", *["Helps"] * size, tags=[f"tag {number}"]) for number in range(size)]
        for _ in range(size):
            run = stored_run(editor.actor, cases, *[[Played("0" * size, reply="Hi")] * size] * size, agent=agent)
            store_report(run)  # as when its end is committed
        lists = ["/admin/", "/admin/runs/run/", agent.page_url("evaluations"), run.get_absolute_url()]
        counts = []
        for url in [*lists, run.page_url("compare"), (one := results_of(run)[0].get_absolute_url())]:
            with CaptureQueriesContext(connection) as captured:
                read(editor, url)
            assert url == one or not any("runs_transcript" in query["sql"] for query in captured)
            counts.append(len(captured))
        return counts

    assert queries(2) == queries(5)


def test_a_comparison_within_a_run_says_so_and_offers_the_run_before(editor, agent):
    first, second = (stored_run(editor.actor, numbered_cases(1), ["1"], ["0"], agent=agent) for _ in range(2))

    assert "This compares two models of this evaluation." in read(editor, first.page_url("compare"))
    assert "the evaluation before it" not in read(editor, first.page_url("compare"))
    assert f'href="?baseline={first.pk}"' in editor.client.get(second.page_url("compare")).text


def test_after_a_change_to_the_agent_a_model_is_compared_with_itself_before(editor, agent):
    cases = numbered_cases(1)
    before = stored_run(editor.actor, cases, ["1"], ["0"], agent=agent)
    after = stored_run(editor.actor, cases, ["1"], ["1"], agent=agent, version=agent.production)

    shown = editor.client.get(f"{after.page_url('compare')}?model=1").context["comparison"]

    assert (shown.baseline.evaluation_id, shown.baseline.model, shown.difference) == (before.pk, 1, 100)


def test_a_large_runs_page_fetches_its_verdict_afterwards(editor, agent):
    cases = numbered_cases(20)
    pin_baseline(editor.actor, stored_run(editor.actor, cases, ["0"] * 20, agent=agent))
    small, large = (stored_run(editor.actor, cases, ["1"] * 20, agent=agent, total=n) for n in (20, LARGE_RUN))
    verdict = "The candidate is better than the baseline"

    page = editor.client.get(large.get_absolute_url()).text

    assert verdict in read(editor, small.get_absolute_url())
    assert verdict not in page and f'hx-get="{large.page_url("verdicts")}"' in page
    assert verdict in editor.client.get(large.page_url("verdicts")).text


def test_a_recording_shows_no_duration(editor):
    run = stored_run(editor.actor, numbered_cases(1), ["1"], kind=Run.Kind.IMPORTED)

    assert "Duration Unmeasured" in read(editor, results_of(run)[0].get_absolute_url())
