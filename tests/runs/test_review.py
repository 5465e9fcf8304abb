from itertools import cycle

import pytest
from django.db import connection
from django.template import RequestContext, Template
from django.test.utils import CaptureQueriesContext

from evalplatform.teams.models import AuditEntry
from runs.models import Judgment, Result, ResultStatus, Review, Work
from runs.review import queues
from tests.runs.reports.rows import numbered_cases, stored_run
from tests.support.api import spec
from tests.support.reviews import ITEMS, harsh, start_judged_run
from tests.support.servers import agreeable


@pytest.fixture
def judged(work, editor, provider, model_server):
    def finish(**settings):
        run = start_judged_run(editor, model_server, **settings)
        work()
        run.refresh_from_db()
        return run

    return finish


def review(member, run, result_id, index, passed, status=200, **more):
    body = {"resultId": result_id, "itemIndex": index, "passed": passed, **more}
    return member.api.post(f"evaluations/{run.pk}:review", body, status)


def queue(member, run, name="sample"):
    items = member.api.get(f"evaluations/{run.pk}:reviewQueue?size=100")[name]
    return [(item["resultId"], item["itemIndex"]) for item in items]


def average(member, run):
    return member.api.get(f"evaluations/{run.pk}")["models"][0]["rubric"]["average"]


def judges(member, run):
    return member.api.get(f"evaluations/{run.pk}:agreement")["judges"]


def test_scores_follow_the_person_while_the_judges_verdict_is_kept_and_audited(judged, editor):
    run = judged(cases=1)
    result = run.results.get().pk
    assert average(editor, run) == 75

    review(editor, run, result, 2, True, note="It does, in other words.")

    judgment = Judgment.objects.get()
    assert (average(editor, run), judgment.passed, judgment.marks) == (100, True, "111")
    assert not judgment.judged.verdicts[2].passed
    assert (
        AuditEntry.objects.get(action="overruled").detail == "Judge: failed. Person: passed. It does, in other words."
    )

    review(editor, run, result, 0, False)
    assert (average(editor, run), Judgment.objects.get().vetoed) == (0, True)
    review(editor, run, result, 0, True)
    assert (average(editor, run), Review.objects.count()) == (100, 2)
    assert AuditEntry.objects.filter(action="confirmed").count() == 1


def test_reviews_outlive_judge_again_and_measure_the_new_judge_at_once(judged, editor, work):
    run = judged()
    for result, index in queue(editor, run):
        review(editor, run, result, index, index == 0)
    review(editor, run, result, 1, False)  # a code check

    editor.api.post(f"evaluations/{run.pk}:rejudge", {"judge": spec("second-judge")})
    work()

    lenient, first = judges(editor, run)
    assert (first["items"], first["agreement"]["value"], first["kappa"]["value"]) == (6, 1, 1)
    assert (lenient["items"], lenient["falsePasses"], lenient["falsePassRate"]["value"]) == (6, 3, 1)
    assert lenient["judge"]["modelIdentifier"]["modelName"] == "second-judge"
    assert list(Judgment.objects.filter(result=result).values_list("marks", flat=True)) == ["100", "100"]
    review(editor, run, result, 2, True)
    assert list(Judgment.objects.filter(result=result).values_list("marks", flat=True)) == ["101", "101"]


def test_only_reviews_up_to_the_first_gap_measure_the_judge(judged, editor, viewer):
    run = judged()
    order = queue(editor, run)
    assert sorted(order) == [(result.pk, index) for result in run.results.order_by("pk") for index in (0, 2)]

    assert not review(editor, run, *order[1], True)["sampled"]
    assert not review(editor, run, *order[3], True)["sampled"]
    assert (judges(editor, run)[0]["items"], judges(editor, run)[0]["agreement"]) == (0, None)

    assert review(editor, run, *order[0], True)["sampled"]
    assert judges(editor, run)[0]["items"] == 2
    queues._population.cache_clear()
    assert queue(viewer, run) == [order[2], *order[4:]]
    assert len(viewer.api.get(f"reviews?evaluationId={run.pk}&sampled=false")["reviews"]) == 1


def test_the_shuffle_is_a_fair_permutation():
    orders = [tuple(queues._shuffled(3, f"seed {number}")) for number in range(6000)]

    assert {tuple(sorted(order)) for order in orders} == {(0, 1, 2)}
    assert len(set(orders)) == 6
    assert all(900 < orders.count(order) < 1100 for order in set(orders))


def test_a_review_can_be_withdrawn_unless_it_is_in_the_sample(judged, editor):
    run = judged(cases=1)
    sampled = review(editor, run, *(first := queue(editor, run)[0]), first[1] == 0)
    chosen = review(editor, run, first[0], 1, False)
    assert average(editor, run) == 50

    editor.api.post(f"reviews/{sampled['id']}:withdraw", status=409)
    editor.api.post(f"reviews/{chosen['id']}:withdraw")

    assert (average(editor, run), Review.objects.get().pk) == (75, sampled["id"])


def test_doubtful_items_are_those_on_which_trials_or_judges_disagree(judged, editor, work, model_server):
    moods = cycle([harsh, agreeable, harsh, harsh])
    model_server.scripts["judge"] = lambda body: next(moods)(body)
    run = judged(cases=2, trials=2, parallelRuns=1)
    results = list(run.results.order_by("pk").values_list("pk", flat=True))
    assert queue(editor, run, "doubtful") == [(results[0], 2), (results[1], 2)]

    review(editor, run, results[0], 2, False)
    assert queue(editor, run, "doubtful") == [(results[1], 2)]
    assert "Trials disagree" in editor.client.get(run.page_url("doubtful")).text

    editor.api.post(f"evaluations/{run.pk}:rejudge", {"judge": spec("second-judge")})
    work()
    doubtful = editor.api.get(f"evaluations/{run.pk}:reviewQueue")["doubtful"]
    assert [(each["resultId"], each["doubt"]) for each in doubtful] == [
        (results[2], "judges"),
        (results[3], "judges"),
        (results[1], "trials"),
    ]


def test_a_review_gives_no_score_to_an_invalid_judgment(judged, editor, model_server):
    model_server.scripts["judge"] = lambda body: {}
    run = judged(cases=1)
    assert "No verdict" in editor.client.get(run.page_url("review")).text

    review(editor, run, *queue(editor, run)[0], True)

    assert (average(editor, run), judges(editor, run)[0]["items"]) == (None, 0)


def test_what_cannot_be_reviewed_is_refused(judged, editor, viewer, outsider):
    run, other = judged(), judged(cases=1)
    done, failed, busy = run.results.order_by("pk").values_list("pk", flat=True)
    Result.objects.filter(pk=failed).update(status=ResultStatus.FAILED)
    Result.objects.filter(pk=busy).update(work=Work.ACTIVE)

    review(viewer, run, done, 0, True, 403)
    review(outsider, run, done, 0, True, 404)
    review(editor, other, done, 0, True, 400)
    review(editor, run, done, 0, "yes", 400)
    assert "3 items" in review(editor, run, done, 3, True, 400)["error"]["message"]
    assert "completed" in review(editor, run, failed, 0, True, 409)["error"]["message"]
    assert "being judged" in review(editor, run, busy, 0, True, 409)["error"]["message"]
    assert viewer.client.post(Result(pk=done).page_url("review"), {"item": 0, "verdict": "passed"}).status_code == 403
    assert failed not in dict(queue(editor, run))
    assert not Review.objects.exists()


def test_the_sample_waits_for_the_conversations_and_holds_no_code_checks(editor, provider, model_server, work):
    run = start_judged_run(editor, model_server, items=[ITEMS[1]])
    assert "once every conversation has ended" in editor.client.get(run.page_url("review")).text

    work()

    assert "nothing to review" in editor.client.get(run.page_url("review")).text


def test_the_form_returns_only_to_this_site_and_text_stays_text(judged, editor, viewer):
    run = judged(cases=1)
    result = run.results.get()
    data = {"item": 0, "verdict": "failed", "note": "<i>Rude</i>", "back": "//elsewhere.example/"}

    assert editor.client.post(result.page_url("review"), data).url == result.get_absolute_url()

    page = viewer.client.get(run.page_url("reviewed")).text
    assert "&lt;i&gt;Rude" in page
    assert "Is &lt;b&gt;polite" in page
    assert 'name="verdict"' not in viewer.client.get(run.page_url("review")).text


@pytest.mark.parametrize("name", ["review", "reviewed"])
def test_a_pages_queries_do_not_grow_with_the_reviews(judged, editor, name):
    run, counts = judged(cases=4), []
    for batch in (queue(editor, run)[:1], queue(editor, run)[1:7]):
        for item in batch:
            review(editor, run, *item, True)
        with CaptureQueriesContext(connection) as queries:
            editor.client.get(run.page_url(name))
        counts.append(len(queries))

    assert counts[1] <= counts[0] + 1  # the result shown may or may not have a reviewer to load


def test_the_tags_show_reviews_to_all_and_the_form_to_editors(judged, editor, viewer, rf, django_assert_num_queries):
    run = judged(cases=1)
    for item in queue(editor, run):
        review(editor, run, *item, True, note="Fine")

    def render(member, tags):
        request = rf.get("/result/")
        request.actor, request.user = member.actor, member.user
        return Template("{% load review %}" + tags).render(RequestContext(request, {"run": run, "result": result}))

    controls = "{% review_controls result 0 True %}{% review_controls result 2 False %}"
    result = run.results.get()
    with django_assert_num_queries(3):
        for_editor = render(editor, controls)
    for_viewer = render(viewer, controls)

    assert all(word in for_viewer for word in ("Confirmed", "Overruled", "by editor", "Fine"))
    assert ("<form" in for_viewer, "csrfmiddlewaretoken" in for_editor) == (False, True)
    assert "Overrule: passed" in for_editor.partition('id="review-2"')[2]
    assert "<strong>50.0%</strong>" in render(viewer, "{% judge_agreement run run.current_pass %}")


def test_doubts_are_found_in_every_part_of_a_run(editor, monkeypatch):
    monkeypatch.setattr(queues, "_FIRST_CASES_SEARCHED", 1)
    run = stored_run(editor.actor, numbered_cases(12), [["1", "0"]] * 12)

    assert [item.result_id for item in queues.next_doubtful(run, 100)] == sorted(
        run.results.values_list("pk", flat=True)
    )
