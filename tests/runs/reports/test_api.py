import csv
import io
import json

import openpyxl
import pytest
from aiohttp import web
from django.db import connection
from django.test.utils import CaptureQueriesContext
from pytest import approx

from evalplatform.llm.models import LanguageModel
from runs.models import Result, Run
from tests.runs.reports.rows import TONE, Played, case, numbered_cases, rated, stored_run
from tests.support.api import spec

ITEMS = [{"text": "Is polite", "weight": 3}, {"check": {"type": "contains", "value": "refund"}}]


@pytest.fixture
def body(editor, provider):
    cases = [{"task": f"Help with order {n}.", "scoringItems": ITEMS, "metadata": {"order_id": n}} for n in (1, 2)]
    dataset = editor.api.create("datasets", {"displayName": "Orders", "cases": cases})
    return {"dataset": {"datasetId": dataset["id"]}, "models": [spec("agent")], "judge": spec("judge")}


def start(member, body):
    return f"evaluations/{member.api.post('evaluations:run', body)['result']['evaluation_id']}"


def test_a_run_is_started_followed_and_read(work, editor, body, model_server):
    model_server.scripts["rival"] = lambda request: "Here is your refund."
    operation = editor.api.post("evaluations:run", body | {"models": [spec("agent"), spec("rival")], "trials": 2})
    path = f"evaluations/{operation['result']['evaluation_id']}"
    waiting = editor.api.get(path)
    assert (waiting["status"], waiting["progress"]["queued"]) == ("pending", 8)
    assert "evalplatform worker" in waiting["warnings"][0]
    assert editor.api.get(f"{path}/dataitems")["dataitems"][0]["rubric"]["status"] == "pending"

    work()

    evaluation = editor.api.get(path)
    agent, rival = evaluation["models"]
    assert (evaluation["status"], evaluation["warnings"], evaluation["progress"]["completed"]) == ("completed", [], 8)
    assert agent["modelIdentifier"] == {"modelType": "TEST", "modelName": "agent"}
    assert (agent["rubric"]["average"], agent["rubric"]["valid"], agent["rubric"]["passRate"]) == (75, 4, 0)
    assert rival["rubric"]["passK"] == {"1": 1, "2": 1}
    assert [agent[key] for key in ("tokens", "toolCalls", "costUsd", "ratings", "evaluators")] == [
        440,
        0,
        None,
        None,
        [],
    ]
    item = editor.api.get(f"{path}/dataitems")["dataitems"][0]
    assert [item[key] for key in ("modelIndex", "trial", "status", "endReason", "error", "ratings")] == [
        *(0, 0, "completed", "answered", None, None)
    ]
    assert item["conversation"]["metadata"] == {"order_id": 1, "user_ended": False}
    assert [(each["id"], each["content"]) for each in item["conversation"]["messages"]] == [
        (1, "Help with order 1."),
        (2, "Done."),
    ]
    assert [(each["weight"], each["passed"]) for each in item["rubric"]["items"]] == [(3, True), (1, False)]
    assert (item["usage"]["inputTokens"], item["rubric"]["score"], item["evaluatorResults"]) == (100, 75, [])
    assert editor.api.get(f"{path}/dataitems/{item['id']}") == item


def test_a_recipe_is_the_same_request_in_a_wrapper(editor, body):
    settings = {
        **body,
        **spec("agent"),
        "models": None,
        "evaluationType": "single_model",
        "generateFailureModes": False,
    }
    wrapped = {"displayName": "Wrapped", "recipe": {"recipeConfig": {"type": "evaluate", "evaluationConfig": settings}}}

    evaluation = editor.api.get(start(editor, wrapped))

    assert (evaluation["displayName"], evaluation["models"][0]["label"]) == ("Wrapped", "agent")
    assert (
        "trials belongs inside" in editor.api.post("evaluations:run", wrapped | {"trials": 2}, 400)["error"]["message"]
    )
    settings["trails"] = 2
    [detail] = editor.api.post("evaluations:run", wrapped, 400)["error"]["details"]
    assert detail["field"] == "recipe.recipeConfig.evaluationConfig.trails"
    assert Run.objects.count() == 1


def test_a_resend_with_its_idempotency_key_starts_nothing(editor, body):
    def send(body):
        url = editor.api.base + "evaluations:run"
        return editor.api.client.post(url, body, content_type="application/json", headers={"Idempotency-Key": "ci-7"})

    assert send(body).json()["id"] == send(body).json()["id"]
    assert send(body | {"trials": 2}).status_code == 409
    assert Run.objects.count() == 1


def test_the_estimate_counts_the_calls_that_the_run_then_makes(work, editor, body, model_server):
    body |= {"trials": 3, "judge": spec("judge") | {"ratings": True}}
    unpriced = editor.api.post("evaluations:estimate", body)
    LanguageModel.objects.update(price={"input": 1, "output": 10})

    priced = editor.api.post("evaluations:estimate", body)

    assert (unpriced["costUsd"], unpriced["unpriced"], Run.objects.count()) == (None, ["agent", "judge"], 0)
    assert priced["cost"]["model"] == approx(6 * (4 + 250 * 10) / 1e6, rel=0.01)
    assert priced["costUsd"] == approx(priced["cost"]["model"] + priced["cost"]["judge"])
    path = start(editor, body)
    work()
    made = [len(model_server.requests_to(name)) for name in ("agent", "judge")]
    assert [priced["calls"]["model"], priced["calls"]["judge"]] == made == [6, 12]
    assert editor.api.get(path)["costUsd"] == approx(18 * (100 + 10 * 10) / 1e6)


def test_failures_are_retried_and_earlier_passes_stay_readable(work, editor, body, model_server):
    model_server.scripts["agent"] = lambda request: web.json_response({"error": {"message": "No."}}, status=400)
    model_server.scripts["second-judge"] = lambda request: {"item_1": {"reason": "Curt.", "steps": [], "passed": False}}
    path = start(editor, body)
    work()
    failed = editor.api.get(f"{path}/dataitems?outcome=failed")["dataitems"]
    assert [(item["endReason"], item["rubric"]["score"]) for item in failed] == [("model_error", None)] * 2

    del model_server.scripts["agent"]
    editor.api.post(f"{path}:retryFailed")
    work()
    editor.api.post(f"{path}:rejudge", {"judge": spec("second-judge")})
    work()

    assert editor.api.get(path)["models"][0]["rubric"]["average"] == 0
    assert editor.api.get(f"{path}:report?judgingPass=1")["models"][0]["rubric"]["average"] == 75
    assert editor.api.get(f"{path}/dataitems?judgingPass=1")["dataitems"][0]["rubric"]["score"] == 75
    passes = editor.api.get(f"{path}/passes")["passes"]
    assert [each["judge"]["modelIdentifier"]["modelName"] for each in passes] == ["judge", "second-judge"]
    editor.api.get(f"{path}:report?judgingPass=3", 400)


def test_an_editor_stops_renames_and_deletes_a_run(editor, viewer, body):
    path = start(editor, body)
    viewer.api.post(f"{path}:stop", status=403)

    stopped = editor.api.post(f"{path}:stop")

    assert (stopped["status"], stopped["progress"]["cancelled"]) == ("stopped", 2)
    assert editor.api.patch(path, {"displayName": "Abandoned"})["displayName"] == "Abandoned"
    editor.api.patch(path, {"status": "completed"}, 400)
    editor.api.delete(path)
    assert not Result.objects.exists()


def test_the_list_leaves_out_draft_checks_unless_asked(editor):
    for kind in ("evaluation", "draftCheck", "imported"):
        stored_run(editor.actor, numbered_cases(1), ["1"], kind=kind, display_name=kind)

    def names(query):
        return [each["displayName"] for each in editor.api.get(f"evaluations?{query}")["evaluations"]]

    assert names("") == names("status=completed") == ["evaluation", "imported"]
    assert names("kind=draftCheck") == ["draftCheck"]
    assert names("displayName=IMP") == ["imported"]
    assert names("status=running") == names("agentId=999") == []


def queries_for(member, path):
    with CaptureQueriesContext(connection) as queries:
        member.api.get(path)
    return [query["sql"] for query in queries]


def test_lists_take_the_same_queries_for_any_length(editor, django_capture_on_commit_callbacks):
    played = Played("1", rated=(4, 4), tone="kind", reply="Hello.")
    scoring = {"ratings": True, "evaluators": [TONE]}
    with django_capture_on_commit_callbacks(execute=True):
        run, *_ = [stored_run(editor.actor, numbered_cases(9), [played] * 9, scoring=scoring) for _ in range(4)]
    editor.api.get("evaluations")

    for path in ("evaluations", f"evaluations/{run.pk}/dataitems"):
        assert len(queries_for(editor, f"{path}?pageSize=1")) == len(queries_for(editor, path))


def test_a_data_item_shows_each_way_of_scoring(editor):
    first, second = rated(4, 3, 1000, 2), rated(3, 4, 3000, 6)
    first.marks, first.tone = "invalid", "fair"
    run = stored_run(
        editor.actor, numbered_cases(1), [first], [second], scoring={"ratings": True, "evaluators": [TONE]}
    )

    [item] = editor.api.get(f"evaluations/{run.pk}/dataitems?modelIndex=0")["dataitems"]

    assert [item["rubric"][key] for key in ("status", "score", "passed", "rawReply")] == ["invalid", None, None, "Hmm."]
    assert item["rubric"]["items"][0]["passed"] is None
    assert item["ratings"]["score"] == approx(94.17, abs=0.005)  # against the medians of both models
    [tone] = item["evaluatorResults"]
    assert [tone[key] for key in ("evaluatorDisplayName", "judgment", "score", "reason")] == [
        "Tone",
        "fair",
        2,
        "Heard.",
    ]


def test_pages_of_large_transcripts_end_early_and_the_basic_view_loads_none(editor):
    run = stored_run(editor.actor, numbered_cases(5), [Played("1", reply="x" * 3_000_000)] * 5)
    path, pages, token = f"evaluations/{run.pk}/dataitems", [], ""

    while token is not None:
        page = editor.api.get(f"{path}?pageToken={token}")
        pages.append([item["id"] for item in page["dataitems"]])
        token = page["nextPageToken"]

    basic = editor.api.get(f"{path}?view=basic")["dataitems"]
    assert [len(page) for page in pages] == [2, 2, 1]
    assert [item["id"] for item in basic] == [pk for page in pages for pk in page]
    assert basic[0]["conversation"]["messages"] == []
    assert not any("runs_transcript" in sql for sql in queries_for(editor, f"{path}?view=basic"))


def test_results_download_in_three_formats_with_text_kept_as_text(editor):
    played = [Played("0", tone="kind", reply="=1+1"), Played(end="timeout")]
    run = stored_run(editor.actor, [case("A\x00", "Helps"), case("B")], played, scoring={"evaluators": [TONE]})

    def download(query):
        return b"".join(editor.api.request("GET", f"evaluations/{run.pk}:download?{query}").streaming_content)

    lines = [json.loads(line) for line in download("format=jsonl").splitlines()]
    first, second = csv.DictReader(io.StringIO(download("format=csv").decode("utf-8-sig")))
    header, row = openpyxl.load_workbook(io.BytesIO(download("format=xlsx&outcome=not_passed"))).active.rows
    cells = {title.value: cell for title, cell in zip(header, row, strict=True)}

    assert lines == editor.api.get(f"evaluations/{run.pk}/dataitems")["dataitems"]
    assert [first[key] for key in ("last reply", "rubric score", "rubric failed items", "evaluator Tone judgment")] == [
        *("'=1+1", "0.0", "Helps: Seen.", "kind")
    ]
    assert (second["end reason"], second["rubric score"]) == ("timeout", "")
    assert (cells["last reply"].value, cells["last reply"].data_type, cells["rubric score"].value) == ("=1+1", "s", 0)


def test_the_gate_does_not_pass_a_run_that_is_still_going(editor):
    run = stored_run(editor.actor, numbered_cases(10), ["1"] * 9 + [Played(end="")])

    assert "still going" in editor.api.get(f"evaluations/{run.pk}:gate?failUnder=95", 409)["error"]["message"]
