"""What a provider's trouble does to a whole run."""

import pytest

from evalplatform.llm.gateway import REFUSALS_IN_SILENCE
from runs.models import Judgment
from tests.llm.calls import error
from tests.support.runs import results_of, start

pytestmark = pytest.mark.usefixtures("provider")


def test_endless_429_fails_the_result_after_bounded_retries_and_gives_no_score(editor, model_server, work):
    model_server.scripts["agent"] = lambda body: error(429, {"Retry-After": "0"}, message="Slow down")
    run = start(editor.actor, "Hello")
    work()

    [result] = results_of(run)
    assert (result.status, result.end_reason) == ("failed", "model_error")
    assert "Still rate limited" in result.error
    assert len(model_server.received) == REFUSALS_IN_SILENCE
    assert not Judgment.objects.exists()


def test_an_empty_quota_is_no_rate_limit_and_fails_the_run_at_once(editor, model_server, work):
    model_server.scripts["agent"] = lambda body: error(429, code="insufficient_quota", message="Pay up")
    run = start(editor.actor, *"abcde", parallelRuns=1)
    work()

    run.refresh_from_db()
    assert run.status == "failed"
    assert "quota or credit is used up" in run.error
    assert len(model_server.received) == 1
