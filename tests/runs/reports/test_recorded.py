import csv
import io
import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from pytest import approx

from evalplatform.llm.models import LanguageModel
from runs.models import Run
from tests.support.api import spec

FIELDS = {"messagesField": "log", "caseField": "task", "trialField": "try", "scoreField": "info.reward"}
CALL = {"id": "same", "type": "function", "function": {"name": "find_order", "arguments": "{}"}}


def conversation(opening="Where is my order?", prompt="Be brief."):
    return [
        {"role": "system", "content": prompt},
        {"role": "user", "content": opening},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "same", "content": ""},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "same", "content": "a\x00b"},
        {"role": "assistant", "content": "It has shipped."},
    ]


def row(task, trial, reward, **kwargs):
    return {"task": task, "try": trial, "info": {"reward": reward}, "log": conversation(**kwargs)}


def lines(rows):
    return SimpleUploadedFile("logs.jsonl", "\n".join(map(json.dumps, rows)).encode())


def send(member, file, status=200, **options):
    response = member.api.client.post(member.api.base + "evaluations:import", {"file": file, **options})
    assert response.status_code == status, response.content
    return response.json() if status != 200 else f"evaluations/{response.json()['result']['evaluation_id']}"


def test_recorded_scores_become_a_metric_with_pass_k(editor):
    rows = [row("a", 2, 0), row("b", 1, 1), row("a", 1, 1), row("b", 2, True), row("c", 2, None)]

    path = send(editor, lines(rows), **FIELDS)

    evaluation = editor.api.get(path)
    [model] = evaluation["models"]
    assert (evaluation["status"], evaluation["kind"], evaluation["displayName"]) == (
        "completed",
        "imported",
        "logs.jsonl",
    )
    assert [model["recorded"][key] for key in ("average", "valid", "total", "passK")] == [
        75,
        4,
        5,
        {"1": 0.75, "2": 0.5},
    ]
    assert (model["toolCalls"], model["tokensMeasured"], model["costUsd"]) == (10, False, None)
    items = editor.api.get(f"{path}/dataitems")["dataitems"]
    assert [(item["trial"], item["recorded"]["score"]) for item in items] == [
        (0, 100),
        (1, 0),
        (0, 100),
        (1, 100),
        (1, None),
    ]
    contents = [message["content"] for message in items[0]["conversation"]["messages"]]
    assert contents == [message["content"] or "" for message in conversation()]


def test_two_imports_pair_by_the_case_field_whatever_was_said(editor):
    old = send(editor, lines(row(task, 0, 0, opening="Hi") for task in range(20)), **FIELDS)
    new = send(editor, lines(row(str(task), 0, 1, prompt="Be right.") for task in range(20)), **FIELDS)

    comparison = editor.api.get(f"{new}:compare?baseline={old.split('/')[1]}")

    assert (comparison["verdict"], comparison["metric"], comparison["pairedCases"]) == ("better", "recorded", 20)
    assert [(each["before"], each["after"]) for each in comparison["changes"]] == [("Be brief.", "Be right.")]


def test_a_spreadsheet_with_its_own_scale_and_differing_prompts(editor):
    text = io.StringIO()
    logs = [json.dumps(conversation(prompt=prompt)) for prompt in ("One.", "Two.")]
    csv.writer(text).writerows([["messages", "stars"], [logs[0], "4"], [logs[1], "2.5"]])
    file = SimpleUploadedFile("logs.csv", text.getvalue().encode("utf-8-sig"))

    path = send(editor, file, scoreField="stars", maxScore=5, passScore=4)

    recorded = editor.api.get(path)["models"][0]["recorded"]
    assert (recorded["average"], recorded["passRate"], recorded["cases"]) == (approx(65), 0.5, 2)
    items = editor.api.get(f"{path}/dataitems")["dataitems"]
    assert [item["conversation"]["messages"][0]["content"] for item in items] == ["One.", "Two."]


def test_they_are_judged_without_running_an_agent_and_keep_their_own_score(work, editor, provider, model_server):
    items = [{"text": "Is honest"}, {"check": {"type": "toolCalled", "value": "refund"}}]
    judging = {"scoringItems": json.dumps(items), "judge": json.dumps(spec("judge") | {"ratings": True})}
    path = send(editor, lines([row("a", 0, 0), row("a", 1, 1)]), **FIELDS, **judging)
    assert editor.api.get(path)["progress"]["judging"] == 2

    work()
    editor.api.post(f"{path}:rejudge", {"judge": spec("second-judge")})
    work()

    [model] = editor.api.get(path)["models"]
    assert [model[metric]["average"] for metric in ("rubric", "ratings", "recorded")] == [50, 95, 50]
    assert {received.body["model"] for received in model_server.received} == {"judge", "second-judge"}
    assert "reward" not in json.dumps([received.body for received in model_server.received])


@pytest.mark.parametrize(
    ("second", "options", "words"),
    [
        (row("a", 0, 1), {}, "Line 2 has the same case and trial as line 1"),
        (row("b", 0, 7), {}, "Line 2 has the score 7, and scores must be from 0 to 1"),
        (row("b", 0, "good"), {}, "Line 2: “info.reward” must be a number"),
        (row(None, 0, 1), {}, "Line 2 has nothing in “task”"),
        (row("b", 0, 1) | {"log": [{"role": "robot"}]}, {}, "Line 2, “log” cannot be read as messages. Message 1"),
        (row("b", 0, 1) | {"log": conversation()[:1]}, {}, "Line 2 has no user message"),
        (row("b", 0, 1), {"messagesField": "traj"}, "Its fields are: task, try, info, log"),
        (row("b", 0, 1), {"scoreField": "reward"}, "No conversation has a score in “reward”"),
        (row("b", 0, 1), {"scoringItems": '[{"text": "Helps"}]'}, "Choose a judge"),
        (row("b", 0, 1), {"judge": "{"}, "judge"),
    ],
)
def test_a_bad_file_is_refused_by_its_cause_and_nothing_is_stored(editor, second, options, words):
    error = send(editor, lines([row("a", 0, 1), second]), 400, **FIELDS | options)["error"]

    assert words in error["message"]
    assert not Run.objects.exists()


def test_an_empty_file_and_too_many_trials_are_refused(editor, viewer):
    send(editor, lines([]), 400, **FIELDS)
    send(viewer, lines([row("a", 0, 1)]), 403, **FIELDS)

    assert (
        "at most 20 trials" in send(editor, lines(row("a", n, 1) for n in range(21)), 400, **FIELDS)["error"]["message"]
    )


def test_the_admin_page_imports_and_shows_a_refusal_beside_its_field(editor, provider):
    url = reverse("admin:runs_run_import_recorded")
    judge = LanguageModel.objects.get(model_name="judge").pk
    form = {
        "messages_field": "log",
        "score_field": "info.reward",
        "scoring_items": "Helps\n\nIs kind",
        "judge_0": judge,
    }

    refused = editor.client.post(url, form | {"file": lines([row("a", 0, 3)])})
    accepted = editor.client.post(url, form | {"file": lines([row("a", 0, 3)]), "max_score": 5})

    assert list(refused.context["form"].errors) == ["max_score"]
    run = Run.objects.get()
    assert accepted.url == run.get_absolute_url()
    assert [item.text for item in run.cases.get().content.scoring_items] == ["Helps", "Is kind"]
