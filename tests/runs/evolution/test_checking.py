"""A draft has to prove itself on cases that its author never saw."""

import asyncio

import pytest
from aiohttp import web

from cases.models import Case
from evalplatform.operations.models import Operation
from runs.models import Run
from tests.support import evolution
from tests.support.agents import new_tool, recorded, wait_until
from tests.support.api import spec
from tests.support.evolution import CODE, PROMPT, RULE, Courier, adding, memoriser, task
from tests.support.servers import agreeable


def verdicts(check):
    return [check[name]["comparison"] and check[name]["comparison"]["verdict"] for name in ("evidence", "heldOut")]


@pytest.fixture
def evidence(courier):
    """Five of twelve failures."""
    courier.add_cases(*range(12))
    return courier.results(courier.evaluate())[:5]


@pytest.mark.both_databases
def test_a_general_rule_is_better_on_both_sets_and_no_held_out_text_reached_its_writer(courier):
    courier.add_cases(*({"task": task(n), "scoringItems": [CODE | {"text": f"Secret item {n}."}]} for n in range(12)))
    draft = courier.evolve(resultIds=courier.results(courier.evaluate())[:5])

    check = courier.check(draft)

    assert verdicts(check) == ["better", "better"]
    assert courier.tasks_of(check["evidence"]) == {task(n) for n in range(5)}
    assert courier.tasks_of(check["heldOut"]) == {task(n) for n in range(5, 12)}
    sent = courier.sent_to_writer()
    assert [n for n in range(12) if task(n) in sent or f"Secret item {n}." in sent] == list(range(5))
    assert courier.calls() == 12 + 2 * 12  # production too was run afresh, since its failures chose the evidence
    assert check["repeats"] == [] and not check["stale"]


def test_a_draft_that_memorises_its_evidence_gains_nothing_on_held_out_cases_and_is_flagged(courier, evidence):
    courier.server.scripts["writer"] = memoriser
    draft = courier.evolve(resultIds=evidence)
    flagged = courier.api.get(f"{draft}:standing")["repeats"]

    check = courier.check(draft)

    assert verdicts(check) == ["better", "inconclusive"]
    assert check["heldOut"]["comparison"]["difference"] == 0
    assert {repeat["text"] for repeat in flagged} == {task(n) for n in range(5)}
    assert check["repeats"] == flagged


def test_no_copy_or_edit_of_a_seen_case_is_held_out(courier):
    def talkative(body):
        return f"{evolution.courier(body)} Others ask: {task(2)}"

    courier.server.scripts["agent"] = talkative
    courier.add_cases(0, 1, 2, 3)
    draft = courier.evolve(resultIds=courier.results(courier.evaluate())[:2])
    cases = f"datasets/{courier.agent['datasetId']}/cases"
    courier.api.patch(f"{cases}/{courier.api.get(cases)['cases'][1]['id']}", {"task": "Has parcel one left?"})
    courier.add_cases({"task": f" {task(0).upper()}!!", "metadata": {"copy": True}}, 4)

    check = courier.check(draft)

    assert courier.tasks_of(check["evidence"]) == {task(0), task(1)}
    assert courier.tasks_of(check["heldOut"]) == {task(3), task(4)}
    assert check["heldOut"]["note"] == "Left out, because they may have shaped the draft: 3 cases."


def test_a_check_says_so_when_nothing_is_left_to_hold_out(courier):
    courier.add_cases(1, 2)

    check = courier.check(courier.evolve(evaluationId=courier.evaluate()))

    assert check["heldOut"]["comparison"] is None and "No case is held out" in check["heldOut"]["note"]


def test_a_hand_written_draft_is_checked_and_flagged_for_quoting_scoring_text(courier):
    courier.add_cases(*range(6), {"task": task(6), "scoringItems": [CODE | {"text": "Names the code of the parcel."}]})
    draft = courier.write_draft(systemPrompt=f"{RULE} names the CODE of the parcel. Example: {task(0)}")
    assert courier.api.post(f"{draft}:check", {}, 400)["error"]["details"][0]["field"] == "testedModel"

    check = courier.check(draft, testedModel=spec("agent"), maxHeldOut=5)

    assert verdicts(check) == [None, "better"]
    assert check["heldOut"]["cases"] == 5 and task(0) not in courier.tasks_of(check["heldOut"])
    assert {repeat["kind"] for repeat in check["repeats"]} == {"task", "scoring text"}


def test_a_draft_that_changes_nothing_is_not_run(courier, evidence):
    assert "same as production" in courier.api.post(f"{courier.write_draft()}:check", {}, 400)["error"]["message"]


def test_cases_designed_from_the_feedbacks_conversation_are_its_evidence(courier):
    courier.add_cases(1, 2)
    path, conversation = recorded(courier.api, courier.agent)
    Case.objects.filter(task=task(1)).update(source=conversation)
    feedback = courier.api.create(f"{path}/feedback", {"step": 2, "positive": False})["id"]

    check = courier.check(courier.evolve(feedbackIds=[feedback]), testedModel=spec("agent"))

    assert (courier.tasks_of(check["evidence"]), courier.tasks_of(check["heldOut"])) == ({task(1)}, {task(2)})


def test_a_check_goes_stale_with_an_edit_and_the_next_one_reuses_productions_runs(courier, evidence):
    draft = courier.evolve(resultIds=evidence)
    path = f"{courier.path}/checks/{courier.check(draft)['id']}"
    courier.api.patch(draft, {"rationale": "Only words about it."})
    assert not courier.api.get(path)["stale"]

    courier.api.patch(draft, {"systemPrompt": "Be brief."})
    assert "edited" in courier.api.get(path)["staleReason"]
    before = courier.calls()
    again = courier.check(draft)

    assert courier.calls() - before == 12
    assert not again["stale"] and again["heldOut"]["comparison"]["difference"] == 0
    courier.api.patch(courier.path, {"systemPrompt": "A colleague's."})
    assert "published" in courier.api.get(f"{draft}:standing")["check"]["staleReason"]


def test_a_draft_never_leaks_into_an_evaluation(courier, evidence, editor):
    draft = courier.evolve(resultIds=evidence)
    checked = courier.check(draft)["heldOut"]["comparison"]
    courier.server.received.clear()

    run = courier.evaluate()

    assert {request["messages"][0]["content"] for request in courier.server.requests_to("agent")} == {PROMPT}
    assert courier.api.get(f"evaluations/{run}")["models"][0]["rubric"]["average"] == 0
    assert [each["kind"] for each in courier.api.get("evaluations")["evaluations"]] == ["evaluation"] * 2
    assert len(courier.api.get("evaluations?kind=draftCheck")["evaluations"]) == 4
    for page in ("/admin/", "/admin/runs/run/", f"{courier.agent['page']}evaluations/"):
        assert "held-out cases" not in (shown := editor.client.get(page).text) and f"/{run}/" in shown.replace("=", "/")
    assert "held-out cases" in editor.client.get("/admin/runs/run/?kind__exact=draftCheck").text
    courier.api.post(f"evaluations/{checked['candidate']['evaluationId']}:pinBaseline", status=400)
    failure = courier.results(checked["baseline"]["evaluationId"])[0]
    assert "draft check" in courier.start("evolve", 400, resultIds=[failure])["error"]["message"]
    request = {"agentId": courier.id, "draftId": 2, "models": [spec("agent")]}
    assert courier.api.post("evaluations:run", request, 400)["error"]["details"][0]["field"] == "draftId"


def test_a_check_takes_the_settings_of_the_evidence_and_leaves_a_removed_tool_out(work, editor, provider, model_server):
    tool = new_tool(editor.api)
    courier = Courier(editor.api, model_server, work, toolIds=[tool])
    [implementation] = editor.api.get(f"tools/{tool}/implementations")["toolImplementations"]
    courier.add_cases(1, 2)
    agentic = {"maxSteps": 7, "toolImplementations": [{"toolImplementationId": implementation["id"]}]}
    judge = spec("judge") | {"instructions": "Be strict."}
    models = [spec("rival"), spec("agent", inferenceTemperature=0.5)]
    run = courier.evaluate(models=models, trials=2, judge=judge, agenticInferenceConfig=agentic)
    courier.evaluate(models=[spec("rival")])
    draft = courier.evolve(resultIds=[courier.results(run)[2]])
    editor.api.patch(draft, {"toolIds": []})

    compared = courier.check(draft, judge=spec("second-judge"))["heldOut"]["comparison"]

    ours, theirs = (Run.objects.get(pk=compared[side]["evaluationId"]) for side in ("candidate", "baseline"))
    assert (len(ours.snapshot.tools), len(theirs.snapshot.tools)) == (0, 1)
    for each in (ours, theirs):
        snapshot, scoring = each.snapshot, each.current_pass.scoring
        assert [(m.label, m.inference_config.inference_temperature) for m in snapshot.models] == [("agent", 0.5)]
        assert (snapshot.trials, snapshot.max_steps) == (2, 7)
        assert (scoring.judge.label, scoring.instructions) == ("second-judge", "Be strict.")


def test_a_reworded_workflow_is_paired_with_production_by_its_inputs(courier):
    def judge(body):
        return agreeable(body) | {"correctness": 4 if "TRK" in body["messages"][1]["content"] else 1}

    workflow = courier.api.create(f"{courier.path}/workflows", {"displayName": "Trace", "instructions": "Trace it."})
    courier.server.scripts |= {
        "agent": lambda body: "TRK7" if RULE in body["messages"][1]["content"] else "Soon.",
        "judge": judge,
        "writer": lambda body: adding(RULE, body, f"instructions of workflow {workflow['id']}"),
    }
    choices = [{"workflowId": workflow["id"], "inputs": {"parcel": number}} for number in (1, 1, 2)]
    first, _, _ = (courier.evaluate(workflow=choice, judge=spec("judge")) for choice in choices)

    check = courier.check(courier.evolve(evaluationId=first))

    for name in ("evidence", "heldOut"):
        compared = check[name]["comparison"]
        assert (compared["metric"], compared["pairedCases"]) == ("ratings", 1) and compared["difference"] > 90


def test_a_check_reads_the_metric_that_its_evidence_failed(courier):
    def judge(body):
        return {"reason": "Looked.", "judgment": "yes" if "TRK" in body["messages"][1]["content"] else "no"}

    params = {"evaluatorType": "judge", "prompt": "Traceable?", "judgmentScores": {"yes": 1, "no": 0}, **spec("judge")}
    evaluator = courier.api.create("evaluators", {"displayName": "Traceable", "params": params})["id"]
    courier.server.scripts["judge"] = judge
    courier.add_cases(
        *({"task": task(n), "scoringItems": [{"check": {"type": "contains", "value": "It"}}]} for n in "12")
    )
    draft = courier.evolve(resultIds=courier.results(courier.evaluate(evaluators=[{"evaluatorId": evaluator}]))[:1])

    by_default, by_rubric = (
        courier.check(draft, **asked)["heldOut"]["comparison"] for asked in ({}, {"metric": "rubric"})
    )

    assert (by_default["metricName"], by_default["difference"], by_rubric["difference"]) == ("Traceable", 100, 0)
    assert "rubric, Traceable" in courier.api.post(f"{draft}:check", {"metric": "x"}, 400)["error"]["message"]


def test_a_check_reaches_the_evaluations_harness_with_its_token_and_reuses_nothing(courier, serve):
    harness = serve(
        lambda got: {"messages": [{"role": "assistant", "content": evolution.courier(got.body)}], "done": True}
    )
    courier.add_cases(1, 2)
    config = {"url": harness.url, "auth": {"type": "apiKey", "token": "open-sesame", "headerName": "X-Key"}}
    draft = courier.evolve(resultIds=courier.results(courier.evaluate(agenticInferenceConfig={"harness": config}))[:1])

    differences = [courier.check(draft)["heldOut"]["comparison"]["difference"] for _ in range(2)]

    assert differences == [100, 100]
    assert [got.headers["X-Key"] for got in harness.received] == ["open-sesame"] * (2 + 4 + 4)


def test_a_wrong_key_or_a_spent_budget_fails_the_check_with_the_cause(courier, priced, evidence):
    draft = courier.evolve(resultIds=evidence)

    short = courier.check(draft, budgetUsd=0.07)
    assert (short["status"], short["error"]) == ("failed", "The budget of $0.07 is spent.")
    assert short["heldOut"]["comparison"] is None and short["costUsd"] <= 0.101

    courier.server.scripts["agent"] = lambda body: web.json_response({"error": {"message": "Bad key"}}, status=401)
    assert "Bad key" in courier.check(draft)["error"]


def test_stop_ends_the_checks_run_and_a_long_evaluation_holds_nothing_up(workers, editor, provider, model_server):
    def finished():
        wait_until(lambda: not Operation.objects.filter(status__in=["pending", "running"]).exclude(pk=endless["id"]))

    courier = Courier(editor.api, model_server, finished)
    model_server.scripts["rival"] = lambda body: asyncio.sleep(600)
    courier.add_cases(1, 2)
    endless = courier.start_evaluation(models=[spec("rival")])
    draft = courier.evolve(resultIds=courier.results(courier.evaluate())[:1])
    assert courier.check(draft)["status"] == "completed"

    operation = editor.api.post(f"{draft}:check", {"testedModel": spec("rival")})
    wait_until(lambda: "0 of 1 results" in editor.api.get(f"operations/{operation['id']}")["progress"])
    assert "being checked" in editor.api.post(f"{draft}:check", {}, 409)["error"]["message"]
    editor.api.post(f"operations/{operation['id']}:stop")

    assert [run.status for run in Run.objects.filter(parent_operation=operation["id"])] == ["stopped"]
    assert editor.api.post(f"operations/{endless['id']}:stop")["status"] == "stopped"
    wait_until(lambda: not model_server.in_flight)
