import asyncio
import gc
import json
import os
import signal
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from aiohttp import web
from django.core import serializers
from django.core.management import CommandError, call_command

from cases.models import Case
from evalplatform.teams.models import ApiKey, Secret
from judging.models import Evaluator
from runs.models import Run, RunCase
from tests.support.runs import dataset_with
from tests.support.servers import Call
from tests.tools.support import make_tool
from tools.models import Store, Tool

pytestmark = pytest.mark.django_db(transaction=True)


def wanting_yes(count):
    return [
        {"task": f"Case {n}", "scoringItems": [{"check": {"type": "equals", "value": "yes"}}]} for n in range(count)
    ]


def yes_except(*numbers):
    return lambda body: "no" if int(body["messages"][-1]["content"].split()[1]) in numbers else "yes"


def unavailable(body):
    return web.Response(status=503, headers={"Retry-After": "0"})


@pytest.fixture
def command(capsys):
    """Runs `evalplatform run`, and gives its exit code and everything that it printed."""

    def call(*arguments):
        code, message = 0, ""
        try:
            call_command("run", *map(str, arguments))
        except SystemExit as exit:
            code = exit.code
        except CommandError as error:
            code, message = error.returncode, str(error)
        gc.unfreeze()
        call.printed = capsys.readouterr()
        return code, call.printed.out + call.printed.err + message

    return call


@pytest.fixture
def run(command, tmp_path, model_server):
    def run_cases(cases, *arguments):
        path = tmp_path / "cases.jsonl"
        path.write_text("\n".join(map(json.dumps, cases)))
        return command(path, "--model", "openai/agent", "--base-url", model_server.url, *arguments)

    return run_cases


def test_it_prints_the_evaluation_and_stores_the_run_but_not_the_key(run, command, model_server, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY")
    (tmp_path / "prompt.txt").write_text("\ufeffBe kind.")
    case = {"task": "Hi", "tags": ["a"], "scoringItems": [{"text": "Greets."}]}

    code, _ = run(
        [case], "--judge", "openai/judge", "--system-prompt", tmp_path / "prompt.txt", "--json", "--trials", 2
    )

    evaluation = json.loads(command.printed.out)
    assert (code, evaluation["status"], evaluation["models"][0]["rubric"]["valid"]) == (0, "completed", 2)
    assert model_server.requests_to("agent")[0]["messages"][0] == {"role": "system", "content": "Be kind."}
    assert model_server.received[0].headers["Authorization"] == "Bearer sk-CANARY"
    assert RunCase.objects.get().tags == ["a"]
    assert "CANARY" not in serializers.serialize("json", Run.objects.all())
    assert not Secret.objects.exists()


def test_a_file_from_excel_gives_the_same_cases_as_in_admin_and_api(command, editor, model_server, tmp_path):
    path = tmp_path / "cases.csv"
    path.write_text('\ufefftask;criteria;tags;zip\r\n"Café; {{x}} %s";Greets;a, b;007\r\n', encoding="utf-8")
    dataset = editor.api.post("datasets", {"displayName": "Both"}, 201)["id"]

    with path.open("rb") as for_admin, path.open("rb") as for_api:
        editor.client.post("/admin/cases/case/import/", {"file": for_admin, "dataset": dataset, "confirm": ""})
        key = {"X-API-Key": editor.token}
        editor.client.post(f"/v1/projects/shop/datasets/{dataset}:import", {"file": for_api}, headers=key)
    command(path, "--model", "openai/agent", "--judge", "openai/judge", "--base-url", model_server.url)

    assert [case.fingerprint for case in Case.objects.all()] == [RunCase.objects.get().fingerprint] * 2
    assert model_server.requests_to("agent")[0]["messages"] == [{"role": "user", "content": "Café; {{x}} %s"}]


@pytest.mark.parametrize(("bar", "code"), [(75, 0), (75.1, 1)])
def test_fail_under(run, model_server, bar, code):
    model_server.scripts["agent"] = yes_except(0)

    assert run(wanting_yes(4), "--fail-under", bar)[0] == code


def test_one_pass_and_three_provider_errors_pass_no_gate(run, model_server):
    model_server.scripts["agent"] = lambda body: "yes" if "0" in body["messages"][0]["content"] else unavailable(body)

    code, printed = run(wanting_yes(4), "--fail-under", 50, "--allow-inconclusive")

    assert code == 3, printed
    assert "1/4" in printed
    assert "3 × model_error" in printed
    assert "First failure (model_error): Failed 4 times. HTTP 503" in printed


def test_it_says_why_a_judgment_has_no_score(run, model_server):
    model_server.scripts["judge"] = lambda body: "Looks fine to me."

    code, printed = run([{"task": "Hi", "scoringItems": [{"text": "Greets."}]}], "--judge", "openai/judge")

    assert code == 3 and "it is not JSON" in printed


@pytest.mark.parametrize(
    ("count", "script", "flags", "code", "said"),
    [
        (120, yes_except(), [], 0, "no_worse"),
        (40, yes_except(*range(20)), ["--allow-inconclusive"], 1, "Broken for agent: Case"),
        (5, yes_except(), [], 3, "inconclusive"),
        (5, yes_except(), ["--allow-inconclusive"], 0, "inconclusive"),
        (5, unavailable, ["--allow-inconclusive"], 3, "0/5 valid"),
    ],
)
def test_the_baseline_gate(run, model_server, count, script, flags, code, said):
    model_server.scripts["agent"] = yes_except()
    run(wanting_yes(count))
    model_server.scripts["agent"] = script

    exit_code, printed = run(wanting_yes(count), "--baseline", Run.objects.get().pk, *flags)

    assert exit_code == code
    assert said in printed


@pytest.mark.parametrize(
    ("cases", "flags", "said"),
    [
        ([{"task": "Hi", "scoringItems": [{"text": "Greets."}]}], [], "Choose a judge"),
        ([{"task": "Hi"}], [], "nothing to score with"),
        ([{"task": "Hi", "scoringItems": [{"text": "A", "weight": -1}]}], [], "weight"),
        (wanting_yes(1), ["--baseline", 99], "no evaluation with id 99"),
        (wanting_yes(1), ["--metric", "charm"], "charm"),
        (wanting_yes(1), ["--trials", 21], "trials"),
        (wanting_yes(1), ["--fail-under", 101], "--fail-under: "),
        (wanting_yes(1), ["--judge", "nobody"], "openai/NAME"),
        (wanting_yes(1), ["--junit", "/no/such/folder/junit.xml"], "Cannot write"),
        (wanting_yes(1), ["--system-prompt", "missing.txt"], "Cannot read missing.txt"),
    ],
)
def test_bad_input_exits_2_before_anything_is_stored_or_called(run, model_server, cases, flags, said):
    code, printed = run(cases, *flags)

    assert (code, Run.objects.count(), model_server.received) == (2, 0, [])
    assert said in printed


def test_hostile_text_stays_text_in_the_terminal_junit_and_markdown(run, model_server, tmp_path):
    hostile = "[bold]\x1b[2J\0</a>]]> | ![x](y)"
    model_server.scripts["judge"] = lambda body: {"item_1": {"reason": hostile, "steps": [], "passed": False}}
    junit, summary = tmp_path / "junit.xml", tmp_path / "summary.md"
    flags = ["--judge", "openai/judge", "--name", hostile, "--junit", junit, "--summary", summary, "--fail-under", 1]

    code, printed = run([{"task": hostile, "scoringItems": [{"text": "Greets."}]}], *flags)

    shown = "[bold]\ufffd[2J\ufffd</a>]]> | ![x](y)"
    root = ElementTree.parse(junit).getroot()
    assert (code, root.get("tests"), root.get("failures")) == (1, "2", "2")
    assert root.find("testsuite[@name='agent']/testcase/failure").text == f"Greets.: {shown}"
    assert shown in printed
    assert r"\</a\>\]\]\> \| \!\[x\](y)" in summary.read_text()


def test_a_config_file_brings_tools_a_user_and_evaluators(run, command, model_server, tmp_path):
    model = {"modelType": "OPENAI_API"}
    implementation = {"type": "store", "store": "Shop", "operation": "find", "collection": "orders"}
    judged_by = {"modelIdentifier": model | {"modelName": "judge"}}
    config = {
        "stores": [{"displayName": "Shop", "document": "shop.json"}],
        "tools": [{"toolName": "list_orders", "implementation": implementation}],
        "evaluators": [{"displayName": "Tone", "params": {"prompt": "Kind?", "judgmentScores": {"y": 1, "n": 0}}}],
        "agenticInferenceConfig": {
            "userModelSpec": {"modelIdentifier": model | {"modelName": "user"}},
            "maxUserTurns": 2,
        },
    }
    config["evaluators"][0] |= judged_by
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "shop.json").write_text('{"orders": [{"item": "teapot"}]}')
    model_server.scripts["agent"] = lambda body: (
        "Ok" if body["messages"][-1]["role"] == "tool" else Call("list_orders", {})
    )

    for _ in range(2):
        assert run([{"task": "Hi"}], "--config", tmp_path / "config.json", "--json")[0] == 0

    [figures] = json.loads(command.printed.out)["models"]
    assert (figures["toolCalls"], figures["evaluators"][0]["average"]) == (2, 100)
    assert "teapot" in model_server.requests_to("agent")[1]["messages"][-1]["content"]
    assert [model.objects.count() for model in (Store, Tool, Evaluator)] == [0, 0, 0]


def test_options_are_laid_over_a_config_without_dropping_its_settings(run, editor, model_server, tmp_path):
    lookup = {"type": "lookup", "rows": []}
    stored = make_tool(editor, lookup, "stored").implementations.get()
    config = {
        "modelIdentifier": {"modelType": "OPENAI_API", "modelName": "replaced"},
        "inferenceConfig": {"inferenceTemperature": 0.5},
        "tools": [{"toolName": "defined", "implementation": lookup}],
        "agenticInferenceConfig": {"toolImplementations": [{"toolImplementationId": stored.pk}]},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))

    run(wanting_yes(1), "--config", tmp_path / "config.json", "--project", "shop")

    [sent] = model_server.requests_to("agent")
    assert (sent["temperature"], [tool["function"]["name"] for tool in sent["tools"]]) == (0.5, ["stored", "defined"])


def test_another_vendors_key_does_not_follow_a_configs_model_to_the_base_url(
    command, model_server, tmp_path, monkeypatch
):
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    config, cases = tmp_path / "config.json", tmp_path / "cases.json"
    config.write_text(json.dumps({"models": [{"modelIdentifier": {"modelType": "OPENAI_API", "modelName": "agent"}}]}))
    cases.write_text(json.dumps(wanting_yes(1)))
    flags = [cases, "--config", config, "--base-url", model_server.url]

    # Only a model that is not sent to the base URL must have its key.
    assert command(*flags, "--judge", "anthropic/judge") == (2, "Set ANTHROPIC_API_KEY to use anthropic/judge.")
    assert command(*flags)[0] == 0


def test_a_server_without_workers_is_named_and_losing_the_run_is_no_bad_input(
    command, live_server, editor, provider, monkeypatch
):
    monkeypatch.setenv("EVALPLATFORM_API_KEY", editor.token)
    monkeypatch.setattr(
        "runs.commandline.remote.time", SimpleNamespace(sleep=lambda seconds: ApiKey.objects.all().delete())
    )
    dataset = dataset_with(editor.actor, *wanting_yes(1))

    code, printed = command(
        "--server", live_server.url, "--project", "shop", "--dataset", dataset.pk, "--model", "TEST/agent"
    )

    assert code == 3
    assert "No worker is running" in printed and Run.objects.get().get_absolute_url() in printed


def test_it_starts_a_stored_dataset_on_a_server_and_gates_on_it(
    command, live_server, editor, provider, model_server, workers, monkeypatch, tmp_path
):
    model_server.scripts["agent"] = yes_except(0)
    dataset = dataset_with(editor.actor, *wanting_yes(2))
    remote = ["--server", live_server.url, "--project", "shop", "--dataset", dataset.pk, "--model", "TEST/agent"]
    monkeypatch.setenv("EVALPLATFORM_API_KEY", "wrong")
    assert command(*remote) == (2, "The server refused POST evaluations:run: This API key is unknown or revoked.")
    monkeypatch.setenv("EVALPLATFORM_API_KEY", editor.token)
    assert "Name its own with --project" in command(*remote, "--project", "default")[1]

    assert command(*remote, "--fail-under", 50, "--metric", "rubric")[0] == 0
    code, printed = command(*remote, "--baseline", Run.objects.get().pk, "--junit", tmp_path / "junit.xml")

    assert code == 3, printed
    assert Run.objects.latest("pk").get_absolute_url() in printed
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"

    code, printed = command(*remote, "--metric", "tone")
    assert code == 2 and "tone" in printed


def test_ctrl_c_keeps_what_the_run_has_and_works_again_afterwards(run, model_server):
    async def interrupt_the_second(body):
        if len(model_server.requests_to("agent")) == 2:
            os.kill(os.getpid(), signal.SIGINT)
            await asyncio.sleep(0.5)
        return "yes"

    model_server.scripts["agent"] = interrupt_the_second
    handler = signal.getsignal(signal.SIGINT)

    code, _ = run(wanting_yes(20), "--parallel", 1)

    statuses = list(Run.objects.get().results.order_by("pk").values_list("status", flat=True))
    assert (statuses[0], statuses[-1]) == ("completed", "cancelled")
    assert code == 3
    assert signal.getsignal(signal.SIGINT) == handler
