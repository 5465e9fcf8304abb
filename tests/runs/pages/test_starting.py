import pytest

from cases.library import add_cases, dataset_of
from cases.rows import CaseRow
from evalplatform.agents.versions import create_agent
from evalplatform.llm.models import LanguageModel
from judging.models import Evaluator
from runs.models import Run
from tests.support.api import spec
from tests.support.pages import text_of
from tests.support.runs import dataset_with, start
from tools.models import ToolImplementation

pytestmark = pytest.mark.usefixtures("provider")

ADD = "/admin/runs/run/add/"
LOOKUP = {"type": "lookup", "rows": [], "default": "shipped"}
TONE = {"evaluatorType": "judge", "prompt": "Polite?", "judgmentScores": {"yes": 1, "no": 0}}
ORDER = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}


@pytest.fixture
def dataset(editor):
    return dataset_with(editor.actor, "One", "Two")


def filled(dataset, **fields):
    return {"nonce": "n", "dataset": dataset.pk, "model_0_0": "TEST/agent", "judge_0": "TEST/judge", **fields}


def implementations(member, *configs):
    tool = member.api.create("tools", {"displayName": "Look up", "toolName": "look_up"})
    bodies = [{"displayName": f"Mock {number}", "config": config} for number, config in enumerate(configs)]
    return [member.api.create(f"tools/{tool['id']}/implementations", body)["id"] for body in bodies]


def workflow_with(member, schema):
    agent = member.api.create("agents", {"displayName": "Shop"})
    body = {"displayName": "Report", "instructions": "Report on it.", "inputSchema": schema}
    return member.api.create(f"agents/{agent['id']}/workflows", body)["id"]


def form_errors(response):
    return [message for messages in response.context["form"].errors.values() for message in messages]


def api_errors(member, body):
    return [detail["message"] for detail in member.api.post("evaluations:run", body, status=400)["error"]["details"]]


def test_the_form_and_the_api_refuse_in_the_same_words(editor, dataset):
    first, second, interactive = implementations(editor, LOOKUP, LOOKUP, {"type": "interactive"})
    LanguageModel.objects.filter(model_name="rival").update(supports_tools=False, can_play_user=False)
    empty, unscored = dataset_with(editor.actor), dataset_with(editor.actor, {"task": "Hello"})

    def agentic(*ids, **config):
        chosen = [{"toolImplementationId": pk} for pk in ids]
        return {"agenticInferenceConfig": {"toolImplementations": chosen, **config}}

    refusals = [
        ("at least one case", {"dataset": ""}, {"dataset": None}),
        ("at least one case", {"dataset": empty.pk}, {"dataset": {"datasetId": empty.pk}}),
        ("1 to 8 models", {"model_0_0": ""}, {"models": []}),
        ("lists the model TEST / gone", {"model_0_0": "TEST/gone"}, {"models": [spec("gone")]}),
        ("nothing to score with", {"dataset": unscored.pk}, {"dataset": {"datasetId": unscored.pk}}),
        ("Choose a judge", {"judge_0": ""}, {"judge": None}),
        ("one implementation", {"implementations": [first, second]}, agentic(first, second)),
        (
            "cannot call tools",
            {"implementations": first, "model_0_0": "TEST/rival"},
            agentic(first) | {"models": [spec("rival")]},
        ),
        ("needs a user model", {"implementations": interactive}, agentic(interactive)),
        ("cannot play the user", {"user_model_0": "TEST/rival"}, agentic(userModelSpec=spec("rival"))),
        ("price", {"budget_usd": 1}, {"budgetUsd": 1}),
        ("to 20", {"trials": 21}, {"trials": 21}),
        ("to 1000", {"parallel_runs": 1001}, {"parallelRuns": 1001}),
        ("to 604800", {"timeout_seconds": 604_801}, {"timeoutSeconds": 604_801}),
        ("to 100", {"max_user_turns": 101}, agentic(maxUserTurns=101)),
        ("to 500", {"max_steps": 501}, agentic(maxSteps=501)),
    ]
    body = {"dataset": {"datasetId": dataset.pk}, "models": [spec("agent")], "judge": spec("judge")}
    for words, in_form, in_api in refusals:
        response = editor.client.post(ADD, filled(dataset) | in_form)
        [message] = api_errors(editor, body | in_api)
        assert words in message
        assert form_errors(response) == [message]
        assert message in text_of(response)
    assert not Run.objects.exists()


def test_workflow_inputs_are_refused_in_the_same_words(editor):
    workflow = workflow_with(editor, ORDER)
    fields = {"nonce": "n", "model_0_0": "TEST/agent", "judge_0": "TEST/judge", "parallel_runs": 1}

    response = editor.client.post(f"/admin/agents/workflow/{workflow}/new-evaluation/", fields)

    body = {"workflow": {"workflowId": workflow}, "models": [spec("agent")], "judge": spec("judge")}
    [message] = api_errors(editor, body)
    assert "order" in message
    assert message in text_of(response)


def test_inputs_that_fields_cannot_hold_are_typed_as_json(editor):
    workflow = workflow_with(editor, {"type": "object", "properties": {"orders": {"type": "array"}}})
    url = f"/admin/agents/workflow/{workflow}/new-evaluation/"
    fields = {"nonce": "n", "model_0_0": "TEST/agent", "judge_0": "TEST/judge", "inputs": '{"orders": [7]}'}

    assert "A JSON object" in text_of(editor.client.get(url))
    assert "equal to 5" in text_of(editor.client.post(url, fields | {"parallel_runs": 6}))
    editor.client.post(url, fields | {"parallel_runs": 5})

    assert Run.objects.get().stored_request["workflow"]["inputs"] == {"orders": [7]}


def test_a_second_click_starts_no_second_run(editor, dataset):
    first, second = (editor.client.post(ADD, filled(dataset)) for _ in range(2))

    assert first.url == second.url == Run.objects.get().get_absolute_url()


def test_the_estimate_counts_calls_and_cost_and_starts_nothing(editor, dataset):
    fields = filled(dataset, model_1_0="TEST/rival", trials=3)

    unpriced = text_of(editor.client.post(f"{ADD}?estimate", fields))
    LanguageModel.objects.update(price={"input": 1000, "output": 1000})
    priced = text_of(editor.client.post(f"{ADD}?estimate", fields))
    editor.client.post(f"{ADD}?redraw", fields)

    assert "12 conversations from 2 cases" in unpriced
    assert "Total 24 Unknown" in unpriced
    assert "Total 24 $" in priced
    assert not Run.objects.exists()


def test_parallel_runs_on_live_tools_are_warned_of_before_the_start(editor, dataset, model_server):
    [live] = implementations(editor, {"type": "endpoint", "endpointUrl": model_server.url})

    def estimate(**fields):
        return text_of(editor.client.post(f"{ADD}?estimate", filled(dataset, implementations=live, **fields)))

    assert "same files and services" not in estimate()
    assert "same files and services" in estimate(parallel_runs=2)


def test_tools_are_offered_only_when_the_project_has_one(editor):
    assert "Select tools" not in text_of(editor.client.get(ADD))
    implementations(editor)
    assert "Create an implementation" in text_of(editor.client.get(ADD))


def test_selected_cases_are_run_on_their_agent(editor):
    agent = create_agent(editor.actor, "Shop")
    add_cases(editor.actor, dataset_of(agent), [CaseRow.parse({"task": task}) for task in "abc"])
    chosen = ",".join(str(case.pk) for case in dataset_of(agent).cases.all()[:2])

    response = editor.client.post(ADD, {"selection": chosen})

    assert "2 selected cases" in text_of(response)
    assert response.context["form"]["agent"].value() == agent.pk


def test_run_again_warns_of_what_has_been_deleted_and_hides_the_harness_token(editor, model_server):
    [mock] = implementations(editor, LOOKUP)
    evaluator = editor.api.create("evaluators", {"displayName": "Tone", "params": TONE | spec("judge")})
    harness = {"url": model_server.url, "auth": {"type": "apiKey", "token": "hunter2-hunter2"}}
    agentic = {"toolImplementations": [{"toolImplementationId": mock}], "harness": harness}
    run = start(editor.actor, "Hi", evaluators=[{"evaluatorId": evaluator["id"]}], agenticInferenceConfig=agentic)
    for rows in (Evaluator.objects, ToolImplementation.objects, LanguageModel.objects.filter(model_name="agent")):
        rows.all().delete()

    response = editor.client.get(run.page_url("again"))

    for warning in ("lists the model TEST / agent", "run: 1 evaluator.", "implementation."):
        assert warning in text_of(response)
    assert response.context["form"]["harness_url"].value() == model_server.url
    assert b"hunter2" not in response.content
