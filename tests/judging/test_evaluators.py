import pytest
from django.urls import reverse

from evalplatform.errors import Refused
from evalplatform.teams.models import AuditEntry
from judging.evaluators import judge_evaluator
from judging.judgments import FrozenEvaluator
from judging.models import Evaluator
from tests.judging.steps import calls, reply, result, sent, system, user
from tests.support.api import spec
from tests.support.servers import reply_schema

CHAT = [system("POLICY"), user("FIRST"), reply("ONE"), user("SECOND"), calls("find"), result("FOUND"), reply("TWO")]
PARAMS = {"evaluatorType": "judge", "prompt": "Polite? {x}", "judgmentScores": {"very_much": 1, "not at all": -0.5}}
BODY = {"displayName": "Tone", "params": PARAMS | spec("judge")}


@pytest.fixture
def evaluate(call, judge):
    def run(messages=CHAT, metadata=None, **options):
        evaluator = FrozenEvaluator(
            id=1, display_name="Tone", prompt="Polite? {x}", judgment_scores={"Yes": 1, "No": 0}, judge=judge, **options
        )
        return call(judge_evaluator, evaluator, messages, metadata or {}, "")

    return run


def test_the_judge_picks_a_label_and_sees_only_the_named_fields(evaluate, model_server):
    model_server.scripts["judge"] = lambda body: {"reason": "Yes, curt.", "judgment": "No"}

    judged = evaluate(metadata={"gold": {"é": 1}, "private": "SECRET"}, data_fields={"gold": "Expected"})

    assert (judged.status, judged.label, judged.reason) == ("valid", "No", "Yes, curt.")
    assert reply_schema(model_server.received[0].body)["properties"]["judgment"]["enum"] == ["Yes", "No"]
    assert 'Expected:\n{"é": 1}' in sent(model_server)
    assert "Polite? {x}" in sent(model_server)
    assert "SECRET" not in sent(model_server)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({}, "POLICY FIRST ONE SECOND FOUND TWO BYE"),
        ({"include_conversation_system": False}, "FIRST ONE SECOND FOUND TWO BYE"),
        ({"is_multiturn": False}, "POLICY SECOND FOUND TWO"),
        ({"is_multiturn": False, "include_conversation_system": False}, "SECOND FOUND TWO"),
    ],
)
def test_options_hide_steps_and_the_rest_keep_their_numbers(evaluate, model_server, options, shown):
    messages = [*CHAT, user("BYE")]

    evaluate(messages, **options)

    assert [m.content for m in messages if m.content and m.content in sent(model_server)] == shown.split()
    assert "step 7: assistant\nTWO" in sent(model_server)


def test_an_unknown_label_or_a_missing_field_gives_no_score(evaluate, model_server):
    model_server.scripts["judge"] = lambda body: {"reason": "", "judgment": "Yes, mostly"}

    unknown, missing = evaluate(), evaluate(data_fields={"gold": "Expected"})

    assert (unknown.status, unknown.label) == ("invalid", None)
    assert (missing.status, "“gold”" in missing.error) == ("error", True)


def test_the_api_takes_the_judge_inside_or_beside_params(editor, provider):
    judge = spec("judge", reasoningLevel="low")
    inside = editor.api.create("evaluators", {"displayName": "A", "params": PARAMS | judge})
    beside = editor.api.create("evaluators", {"displayName": "B", "params": PARAMS, **judge})

    assert inside["params"] == beside["params"]
    assert list(inside["params"]["judgmentScores"].items()) == [("very_much", 1), ("not at all", -0.5)]
    assert inside["params"]["inferenceConfig"]["reasoningLevel"] == "low"
    assert editor.api.get("evaluators?displayName=B")["evaluators"] == [beside]


def test_a_patch_changes_only_what_it_names(editor, provider):
    created = editor.api.create("evaluators", BODY)
    path, other = f"evaluators/{created['id']}", spec("second-judge")["modelIdentifier"]

    changed = editor.api.patch(path, {"params": {"isMultiturn": False}, "modelIdentifier": other})

    assert changed["params"] == created["params"] | {"isMultiturn": False, "modelIdentifier": other}
    editor.api.delete(path)
    editor.api.get(path, 404)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"prompt": " "}, "params.prompt"),
        ({"evaluatorType": "code"}, "params.evaluatorType"),
        ({"judgmentScores": {"a": 1, "b": 1}}, "different scores"),
        ({"judgmentScores": {"a": 1, "b": True}}, "params.judgmentScores.b"),
        ({"modelIdentifier": None}, "Name the judge"),
        ({"colour": "red"}, "params.colour"),
        (spec("unlisted"), "No provider"),
    ],
)
def test_a_bad_evaluator_is_refused_and_not_stored(editor, provider, params, cause):
    refusal = editor.api.create("evaluators", BODY | {"params": BODY["params"] | params}, 400)

    assert cause in refusal["error"]["message"]
    assert not Evaluator.objects.exists()


def test_freezing_names_the_evaluator_whose_model_has_gone(editor, provider):
    evaluator = Evaluator.objects.get(pk=editor.api.create("evaluators", BODY)["id"])
    assert evaluator.freeze(editor.actor).judge.base_url == provider.base_url

    provider.language_models.all().delete()

    with pytest.raises(Refused, match="Tone"):
        evaluator.freeze(editor.actor)


def form(provider, **changes):
    return {
        "display_name": "Tone",
        "prompt": "Polite?\r\nReally?",
        "judgment_scores_key": ["Yes", "", "No"],
        "judgment_scores_value": ["2.5", "", "0"],
        "data_fields_key": ["gold"],
        "data_fields_value": ["Expected"],
        "is_multiturn": "on",
        "judge_0": provider.language_models.get(model_name="judge").pk,
        **changes,
    }


def test_the_form_saves_what_the_api_shows_and_viewers_only_read(editor, viewer, provider):
    assert editor.client.post(reverse("admin:judging_evaluator_add"), form(provider)).status_code == 302

    [params] = [each["params"] for each in viewer.api.get("evaluators")["evaluators"]]
    assert (params["prompt"], params["judgmentScores"]) == ("Polite?\nReally?", {"Yes": 2.5, "No": 0})
    assert (params["dataFields"], params["includeConversationSystem"]) == ({"gold": "Expected"}, False)
    assert AuditEntry.objects.filter(action="created", object_name="Tone").count() == 1
    url = Evaluator.objects.get().get_absolute_url()
    page = viewer.client.get(url).text
    assert ("Yes: 2.5" in page, 'name="prompt"' in page) == (True, False)
    assert viewer.client.post(url, form(provider)).status_code == 403


@pytest.mark.parametrize(
    ("labels", "scores", "cause"),
    [
        (["Yes", "Yes"], ["1", "0"], "listed twice"),
        (["Yes", "No"], ["1", ""], "Give it a score"),
        (["Yes", "No"], ["1", "1"], "different scores"),
    ],
)
def test_the_form_shows_a_refusal_beside_the_labels(editor, provider, labels, scores, cause):
    data = form(provider, judgment_scores_key=labels, judgment_scores_value=scores)

    response = editor.client.post(reverse("admin:judging_evaluator_add"), data)

    assert cause in response.context["form"].errors["judgment_scores"][0]
    assert 'value="Expected"' in response.text
    assert not Evaluator.objects.exists()
