import asyncio
import json
import threading

import pytest
from aiohttp import web
from django.db import connection

from evalplatform.agents.versions import create_agent
from evalplatform.errors import Conflict, Refused
from runs import control
from runs.models import Judgment, Lease, Result, Review, Run, Transcript
from runs.request import JudgeChoice, RunRequest
from runs.start import start_run
from tests.support.api import spec
from tests.support.runs import dataset_with, results_of, start
from tests.support.servers import agreeable

pytestmark = [pytest.mark.both_databases, pytest.mark.usefixtures("provider")]


def unavailable(body):
    return web.Response(status=503, headers={"Retry-After": "0"})


def in_thread(action):
    """For a scripted model that acts as a user would, in the middle of a run."""

    def act():
        action()
        connection.close()

    thread = threading.Thread(target=act)
    thread.start()
    thread.join()


def test_each_case_model_and_trial_is_played_and_judged_once(editor, model_server, work):
    run = start(editor.actor, "One", "Two", models=[spec("agent"), spec("rival")], trials=3)
    work()

    results = results_of(run)
    assert (run.status, run.operation.status, run.total) == ("completed", "completed", 12)
    assert len({(result.case_id, result.model_index, result.trial) for result in results}) == 12
    assert {(result.status, result.end_reason, result.input_tokens) for result in results} == {
        ("completed", "answered", 100)
    }
    assert list(Judgment.objects.values_list("score", flat=True)) == [100] * 12
    assert [len(model_server.requests_to(name)) for name in ("agent", "rival", "judge")] == [6, 6, 12]
    assert not Lease.objects.exists()


def test_five_items_cost_one_judge_call_and_never_reach_the_tested_model(editor, model_server, work):
    case = {"task": "Hi", "scoringItems": [{"text": f"SECRET {n}"} for n in range(5)], "metadata": {"k": "SECRET"}}
    start(editor.actor, case, judge=spec("judge") | {"instructions": "SECRET"})
    work()

    assert len(model_server.requests_to("judge")) == 1
    assert "SECRET" not in json.dumps(model_server.requests_to("agent"))
    assert Judgment.objects.get().marks == "11111"


def test_text_that_looks_like_a_template_reaches_agent_and_judge_unchanged(editor, model_server, work):
    task = '{# {{x}} {"a":1} %s {0}'
    start(editor.actor, task)
    work()

    assert model_server.requests_to("agent")[0]["messages"] == [{"role": "user", "content": task}]
    assert task in model_server.requests_to("judge")[0]["messages"][-1]["content"]


def test_the_agents_prompt_is_joined_with_the_cases_and_later_messages_are_dropped(editor, model_server, work):
    agent = create_agent(editor.actor, "Support", "Be kind.", [])
    messages = [("system", "Be brief."), ("user", "Hi"), ("assistant", "The answer key"), ("user", "More")]
    case = {"messages": [{"role": role, "content": text} for role, text in messages], "scoringItems": [{"text": "Ok"}]}
    start(editor.actor, case, agentId=agent.pk)
    work()

    sent = model_server.requests_to("agent")[0]["messages"]
    assert [message["content"] for message in sent] == ["Be kind.\n\nBe brief.", "Hi"]


def test_changes_in_mid_run_change_nothing_in_the_run(editor, provider, model_server, work):
    agent = create_agent(editor.actor, "Support", "First prompt", [])
    dataset = dataset_with(editor.actor, "One", "Two", "Three")
    _, second, third = dataset.cases.order_by("pk")

    def change_everything():
        editor.api.patch(f"agents/{agent.pk}", {"systemPrompt": "Second prompt"})
        editor.api.patch(f"datasets/{dataset.pk}/cases/{second.pk}", {"task": "Edited"})
        editor.api.delete(f"datasets/{dataset.pk}/cases/{third.pk}")
        provider.delete()

    def answer(body):
        if body["messages"][-1]["content"] == "One":
            in_thread(change_everything)
        return "Done."

    model_server.scripts["agent"] = answer
    run = start(editor.actor, agentId=agent.pk, dataset={"datasetId": dataset.pk}, parallelRuns=1)
    work()

    sent = [[message["content"] for message in body["messages"]] for body in model_server.requests_to("agent")]
    assert sent == [["First prompt", task] for task in ("One", "Two", "Three")]
    assert dataset.cases.count() == 2
    assert [result.status for result in results_of(run)] == ["completed"] * 3


def test_parallel_runs_is_used_and_never_exceeded(editor, model_server, work):
    async def slowly(body):
        await asyncio.sleep(0.03)
        return agreeable(body)

    model_server.scripts = {"agent": slowly, "judge": slowly}
    start(editor.actor, *map(str, range(30)), parallelRuns=5)
    work()

    assert model_server.peak == 5


def test_a_small_run_finishes_while_a_large_one_is_stuck(editor, model_server, work):
    async def until_the_small_run_is_judged(body):
        while not model_server.requests_to("second-judge"):
            await asyncio.sleep(0.01)
        return "Done."

    model_server.scripts["agent"] = until_the_small_run_is_judged
    start(editor.actor, *map(str, range(40)))
    start(editor.actor, "Small", models=[spec("rival")], judge=spec("second-judge"))
    work()

    assert set(Run.objects.values_list("status", flat=True)) == {"completed"}


def test_a_provider_error_fails_its_result_without_a_score_and_retry_plays_only_that(editor, model_server, work):
    model_server.scripts["agent"] = lambda body: "Hi" if body["messages"][0]["content"] == "Good" else unavailable(body)
    run = start(editor.actor, "Good", "Bad")
    work()

    good, bad = results_of(run)
    assert (run.status, bad.status, bad.end_reason) == ("completed", "failed", "model_error")
    assert "503" in bad.error
    assert Judgment.objects.get().result == good

    first_session = bad.transcript.session_id
    model_server.scripts.clear()
    model_server.received.clear()
    operation = control.retry_failed(editor.actor, run)
    work()

    operation.refresh_from_db()
    assert (operation.status, len(model_server.received)) == ("completed", 2)
    assert [(result.status, result.error) for result in results_of(run)] == [("completed", "")] * 2
    assert Transcript.objects.get(result=bad).session_id != first_session
    with pytest.raises(Conflict, match="Nothing in this run failed"):
        control.retry_failed(editor.actor, run)


def test_retry_asks_an_unreachable_judge_again_without_replaying(editor, model_server, work):
    model_server.scripts["judge"] = unavailable
    run = start(editor.actor, "One")
    work()
    assert list(Judgment.objects.values_list("status", "score")) == [("error", None)]

    model_server.scripts.clear()
    control.retry_failed(editor.actor, run)
    work()

    assert list(Judgment.objects.values_list("status", "score")) == [("valid", 100)]
    assert len(model_server.requests_to("agent")) == 1


def test_a_wrong_key_fails_the_run_at_once_and_retry_takes_it_up(editor, model_server, work):
    model_server.scripts["agent"] = lambda body: web.json_response({"error": {"message": "Bad key"}}, status=401)
    run = start(editor.actor, *map(str, range(20)), parallelRuns=2)
    work()

    assert {result.status for result in results_of(run)} == {"cancelled"}
    assert (run.status, run.operation.status) == ("failed", "failed")
    assert "401" in run.error
    assert len(model_server.received) <= 2

    model_server.scripts.clear()
    control.retry_failed(editor.actor, run)
    work()
    assert {result.status for result in results_of(run)} == {"completed"}
    assert (run.status, run.error) == ("completed", "")


def test_the_timeout_counts_the_conversation_but_not_rate_limits_or_judging(editor, model_server, work):
    limited = []

    async def answer(body):
        if body["messages"][0]["content"] == "Hang":
            await asyncio.sleep(60)
        if not limited:
            limited.append(True)
            return web.Response(status=429, headers={"Retry-After": "2"})
        return "Done."

    async def slow_judge(body):
        await asyncio.sleep(1.1)
        return agreeable(body)

    model_server.scripts = {"agent": answer, "judge": slow_judge}
    run = start(editor.actor, "Hang", "Limited", timeoutSeconds=1)
    work()

    assert [(r.status, r.end_reason) for r in results_of(run)] == [("failed", "timeout"), ("completed", "answered")]
    assert Judgment.objects.get().status == "valid"


def test_stop_keeps_what_is_done_and_cancels_the_rest(editor, model_server, work):
    async def judge(body):
        if len(model_server.requests_to("judge")) == 2:
            in_thread(lambda: editor.api.post(f"operations/{run.operation_id}:stop"))
            await asyncio.sleep(60)
        return agreeable(body)

    model_server.scripts["judge"] = judge
    run = start(editor.actor, "One", "Two", "Three", parallelRuns=1)
    work()

    first, second, third = results_of(run)
    assert (run.status, run.operation.status) == ("stopped", "stopped")
    assert [result.status for result in (first, second, third)] == ["completed", "completed", "cancelled"]
    assert (third.end_reason, second.conversation()[-1].content) == ("stopped", "Done.")
    assert Judgment.objects.get().result == first
    assert not run.results.filter(work__gt=0).exists()


def test_a_run_stops_without_any_worker(editor):
    run = start(editor.actor, "One")
    control.stop_run(editor.actor, run)

    assert (run.status, results_of(run)[0].status) == ("stopped", "cancelled")


def test_the_budget_stops_the_run_and_needs_prices(admin, provider, model_server, work):
    with pytest.raises(Refused, match="that of agent is unknown"):
        start(admin.actor, "One", budgetUsd=1)
    priced = [{"modelName": name, "price": {"input": 1000, "output": 0}} for name in ("agent", "judge")]
    admin.api.patch(f"providers/{provider.pk}", {"models": priced})

    run = start(admin.actor, *"ABCDE", budgetUsd=0.35, parallelRuns=1)  # each call costs $0.10
    work()

    assert [result.end_reason for result in results_of(run)] == ["answered"] * 2 + ["budget"] * 3
    assert (run.status, len(model_server.received)) == ("stopped", 4)
    assert run.operation.cost_usd == pytest.approx(0.4)


def test_judging_again_calls_only_the_new_judge_and_keeps_the_earlier_pass_and_reviews(editor, model_server, work):
    run = start(editor.actor, {"task": "One", "scoringItems": [{"text": "A"}, {"text": "B", "weight": 3}]})
    work()
    Review.objects.create(result=Result.objects.get(), item_index=1, passed=True)
    failing = {"reason": "No.", "steps": [], "passed": False}
    model_server.scripts["second-judge"] = lambda body: {"item_1": failing, "item_2": failing}
    model_server.received.clear()

    control.judge_again(editor.actor, run, JudgeChoice.parse(spec("second-judge")))
    with pytest.raises(Conflict, match="still going"):
        control.judge_again(editor.actor, run, JudgeChoice.parse(spec("second-judge")))
    work()

    assert [received.body["model"] for received in model_server.received] == ["second-judge"]
    assert list(Judgment.objects.order_by("pk").values_list("judging_pass__number", "score")) == [(1, 100), (2, 75)]
    assert (results_of(run)[0].input_tokens, run.status) == (100, "completed")


def test_an_idempotency_key_starts_one_run(editor):
    dataset = dataset_with(editor.actor, "One")
    body = {"dataset": {"datasetId": dataset.pk}, "models": [spec("agent")], "judge": spec("judge")}

    first, second = (start_run(editor.actor, RunRequest.parse(body), idempotency_key="k") for _ in range(2))

    assert first == second
    with pytest.raises(Conflict):
        start_run(editor.actor, RunRequest.parse(body | {"trials": 2}), idempotency_key="k")
    assert Run.objects.count() == 1


def test_deleting_a_run_in_progress_leaves_nothing(editor, model_server, work):
    def answer(body):
        if body["messages"][0]["content"] == "Two":
            in_thread(lambda: control.delete_run(editor.actor, run))
        return "Done."

    model_server.scripts["agent"] = answer
    run = start(editor.actor, "One", "Two", "Three", parallelRuns=1)
    work()

    assert [model.objects.count() for model in (Run, Result, Transcript, Judgment, Lease)] == [0] * 5


def test_null_means_a_settings_default_but_hides_no_unknown_field():
    model = spec("agent") | {"inferenceConfig": None}
    request = RunRequest.parse({"models": [model], "trials": None, "agenticInferenceConfig": {"maxUserTurns": None}})

    assert (request.trials, request.agentic_inference_config.max_user_turns) == (1, 10)
    with pytest.raises(Refused, match="bogus: Unknown field"):
        RunRequest.parse({"bogus": None})
