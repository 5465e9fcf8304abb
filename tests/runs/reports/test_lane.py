import asyncio
from datetime import timedelta

import pytest
from django.db.models import F
from django.db.models.functions import Now

from runs.control import retry_failed, stop_run
from runs.models import Judgment, Run, StoredReport
from runs.reports.lane import ReportLane, claim_outdated
from runs.reports.summary import LARGE_RUN, report, store_report, summaries
from runs.review.verdicts import ReviewBody, save_review, withdraw_review
from tests.runs.reports.rows import Played, numbered_cases, stored_run

pytestmark = pytest.mark.both_databases


@pytest.fixture
def large(editor):
    """An active run that counts as so large that its report may lag by hours, however slowly the test runs."""
    return stored_run(editor.actor, numbered_cases(2), ["1", Played(end="")], total=10_000 * LARGE_RUN)


def fail_its_result(run):
    Judgment.objects.update(score=0, passed=False, marks="0")
    Run.objects.update(revision=F("revision") + 1)
    run.refresh_from_db()


def test_the_lane_stores_a_report_again_after_a_review(transactional_db, editor, django_assert_num_queries):
    run = stored_run(editor.actor, numbered_cases(1), ["1"])
    save_review(editor.actor, run, ReviewBody(result_id=run.results.get().pk, item_index=0, passed=False))

    asyncio.run(ReportLane().run(lambda: False, until_idle=True))

    run.refresh_from_db()
    with django_assert_num_queries(1):
        assert summaries([run])[run.pk].models[0].rubric.average == 0
    assert claim_outdated() is None


def test_one_worker_takes_a_large_active_run_and_none_a_small_one(large, editor):
    stored_run(editor.actor, numbered_cases(1), [Played(end="")])

    assert [claim_outdated(), claim_outdated()] == [large, None]
    assert report(large).models[0].rubric.average == 100  # claimed, but not stored yet


def test_an_active_runs_stored_report_is_shown_only_while_it_is_recent(large):
    store_report(claim_outdated())
    fail_its_result(large)
    assert report(large).models[0].rubric.average == 100

    StoredReport.objects.update(read_at=Now() - timedelta(days=1))

    assert report(large).models[0].rubric.average == 0


def test_an_ended_runs_scores_never_lag(large, editor, django_capture_on_commit_callbacks):
    store_report(claim_outdated())
    fail_its_result(large)

    with django_capture_on_commit_callbacks(execute=True):
        stop_run(editor.actor, large)

    assert report(large).models[0].rubric.average == 0
    assert claim_outdated() == large


def test_a_review_shows_at_once_in_a_large_active_run(large, editor):
    store_report(claim_outdated())
    body = ReviewBody(result_id=large.results.earliest("pk").pk, item_index=0, passed=False)

    review = save_review(editor.actor, large, body)
    large.refresh_from_db()
    assert report(large).models[0].rubric.average == 0

    withdraw_review(editor.actor, review)
    large.refresh_from_db()
    assert summaries([large])[large.pk].models[0].rubric.average == 100


def test_a_retry_shows_at_once_in_a_large_run(editor):
    run = stored_run(editor.actor, numbered_cases(2), ["1", Played(end="model_error")], total=10_000 * LARGE_RUN)
    store_report(run)

    retry_failed(editor.actor, run)

    assert report(run).models[0].failed == 0
