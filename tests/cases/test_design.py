import pytest
from django.db import connection

from cases.design.duplicates import near_duplicates
from evalplatform.operations.models import Operation
from tests.support.agents import EXCHANGE, new_agent, proposed, recorded, start_chat
from tests.support.api import spec

pytestmark = pytest.mark.usefixtures("provider")

TASK = "Where is my order 7, the blue teapot?"
ONLY_A_CALL = {"role": "assistant", "content": "Let me see.", "tool_calls": [{"function": {"name": "look_up"}}]}


@pytest.fixture
def agent(editor, model_server):
    model_server.scripts["writer"] = lambda body: {"candidates": [proposed(TASK), proposed("Cancel order 9.")]}
    agent = new_agent(editor.api)
    return agent | {"dataset": f"datasets/{agent['datasetId']}"}


def design(member, agent, conversation_id, status=200, **fields):
    body = {"conversationId": conversation_id, "model": spec("writer"), **fields}
    return member.api.post(f"{agent['dataset']}:designCases", body, status)


def listed(member, agent, collection):
    return member.api.get(f"{agent['dataset']}/{collection}")[collection]


@pytest.mark.both_databases
def test_only_an_accepted_candidate_enters_the_library_as_edited_and_linked(editor, agent, model_server, work):
    _, source = recorded(editor.api, agent)
    operation = design(editor, agent, source)
    assert model_server.received == []
    work()
    kept, dropped = editor.api.get(f"operations/{operation['id']}")["result"]["candidateIds"]
    assert "2 to review" in editor.client.get("/admin/agents/conversation/").text
    candidates = f"{agent['dataset']}/candidates"
    editor.api.patch(f"{candidates}/{kept}", {"task": "Where is order 8?"})
    editor.api.delete(f"{candidates}/{dropped}")
    assert listed(editor, agent, "cases") == editor.api.get("tags")["tags"] == []

    case = editor.api.post(f"{candidates}/{kept}:accept")
    editor.api.post(f"{candidates}/{kept}:accept", status=404)
    assert (listed(editor, agent, "cases"), listed(editor, agent, "candidates")) == ([case], [])
    assert (case["task"], case["persona"], case["tags"]) == ("Where is order 8?", "In a hurry.", ["orders"])
    assert [(item["weight"], item["veto"]) for item in case["scoringItems"]] == [(2, False), (1, True)]
    assert case["sourceConversationId"] == source

    editor.api.delete(f"conversations/{source}")
    assert listed(editor, agent, "cases") == [case | {"sourceConversationId": None}]


@pytest.mark.parametrize(
    ("fields", "status", "cause"),
    [
        ({"running": True}, 409, "still running"),
        ({"messages": EXCHANGE[:1]}, 400, "no completed turn"),
        ({"messages": EXCHANGE[::-1]}, 400, "no completed turn"),
        ({"messages": [EXCHANGE[0], ONLY_A_CALL]}, 400, "no completed turn"),
    ],
)
def test_admin_and_api_name_the_condition_that_fails(editor, agent, fields, status, cause):
    _, source = recorded(editor.api, agent, **fields)

    assert cause in design(editor, agent, source, status)["error"]["message"]
    assert cause in editor.client.post(f"/admin/cases/candidate/add/?conversation={source}").text
    assert not Operation.objects.exists()


def test_a_chat_counts_as_running_until_its_turn_ends(editor, agent, work):
    source = editor.api.get(start_chat(editor.api, agent))["id"]
    design(editor, agent, source, 409)
    work()

    design(editor, agent, source)


def test_the_conversation_must_be_visible_and_the_dataset_editable(admin, editor, outsider, agent):
    _, foreign = recorded(outsider.api, new_agent(outsider.api))
    reserved = new_agent(admin.api, editors=["admin"])
    _, source = recorded(admin.api, reserved)

    assert "no conversation with id" in design(editor, agent, foreign, 400)["error"]["message"]
    design(editor, {"dataset": f"datasets/{reserved['datasetId']}"}, source, 403)
    design(editor, agent, source)


def test_the_model_reads_the_feedback_and_the_curators_wishes(editor, agent, model_server, work):
    path, source = recorded(editor.api, agent)
    editor.api.create(f"{path}/feedback", {"step": 2, "positive": False, "comment": "No tracking number."})
    design(editor, agent, source, instructions="Test the tone.", maxCandidates=1)
    work()

    sent = str(model_server.requests_to("writer"))
    assert all(text in sent for text in ("It has shipped.", "No tracking number.", "Test the tone."))
    assert [candidate["task"] for candidate in listed(editor, agent, "candidates")] == [TASK]


@pytest.mark.parametrize(
    "fault", [{"task": " "}, {"items": []}, {"items": [{"text": "Helps.", "weight": -1, "veto": False}]}]
)
def test_an_unusable_proposal_gets_one_repair_and_then_stores_nothing(editor, agent, model_server, work, fault):
    model_server.scripts["writer"] = lambda body: {"candidates": [proposed("Fine."), proposed(TASK) | fault]}
    operation = design(editor, agent, recorded(editor.api, agent)[1])
    work()

    assert "could not be used" in editor.api.get(f"operations/{operation['id']}")["error"]
    assert (len(model_server.received), listed(editor, agent, "candidates")) == (2, [])


def test_a_reply_that_comes_after_stop_stores_nothing(editor, agent, model_server, work, monkeypatch):
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")  # the script runs in the server's event loop

    def stop_then_answer(body):
        Operation.objects.get().stop()
        connection.close()
        return {"candidates": [proposed(TASK)]}

    model_server.scripts["writer"] = stop_then_answer
    design(editor, agent, recorded(editor.api, agent)[1])
    work()

    assert (Operation.objects.get().status, listed(editor, agent, "candidates")) == ("stopped", [])


def test_near_duplicates_follow_the_library_and_the_candidates_edits(editor, agent, work):
    def similar():
        return [[match["task"] for match in each["nearDuplicates"]] for each in listed(editor, agent, "candidates")]

    cases, earlier = f"{agent['dataset']}/cases", "where is my order 12, the BLUE teapot"
    editor.api.create(cases, {"task": earlier})
    design(editor, agent, recorded(editor.api, agent)[1])
    work()
    assert similar() == [[earlier], []]

    editor.api.create(cases, {"task": "Cancel order 9!"})
    editor.api.patch(f"{agent['dataset']}/candidates/{listed(editor, agent, 'candidates')[0]['id']}", {"task": "Hello"})
    assert similar() == [[], ["Cancel order 9!"]]


@pytest.mark.parametrize(
    ("task", "other", "similarity"),
    [
        ("a b c d", "a b c e", [0.75]),
        ("a b c", "a b d", []),
        ("我的订单在哪里", "我的订单在哪里呢", [14 / 15]),
        ("???", "!!!", []),
    ],
)
def test_similarity_is_the_share_of_common_words(task, other, similarity):
    assert [match.similarity for match in near_duplicates([task], [(1, other)])[0]] == similarity
