import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from evalplatform import limits
from tests.support.agents import EXCHANGE, recorded

CALL = {"id": "c1", "type": "function", "function": {"name": "look_up", "arguments": '{"order": 7}'}}
WITH_A_TOOL = [
    EXCHANGE[0],
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "a\u0000b"},
    EXCHANGE[1],
]


def upload(member, agent, name, text):
    data = {"agentId": agent["id"], "file": SimpleUploadedFile(name, text.encode())}
    return member.api.client.post(f"{member.api.base}conversations:import", data)


def listed(member, query=""):
    return member.api.get(f"conversations?{query}")["conversations"]


@pytest.mark.both_databases
def test_a_recording_is_read_back_as_it_was_sent(editor, viewer, agent):
    path, pk = recorded(editor.api, agent, WITH_A_TOOL, metadata={"z_key": 1, "a_key": 2})
    conversation = viewer.api.get(path)

    assert (conversation["displayName"], conversation["running"]) == ("Where is order 7?", False)
    assert conversation["messages"][1]["toolCalls"] == [CALL]
    assert conversation["messages"][2]["content"] == "a\u0000b"
    assert list(conversation["metadata"]) == ["z_key", "a_key"]
    assert "It has shipped." in viewer.client.get(f"/admin/agents/conversation/{pk}/change/").text


@pytest.mark.both_databases
def test_a_running_conversation_grows_and_then_finishes(editor, agent):
    path, pk = recorded(editor.api, agent, EXCHANGE[:1], running=True)
    recorded(editor.api, agent)
    assert editor.api.patch(path, {"messages": EXCHANGE})["running"]
    assert [conversation["id"] for conversation in listed(editor, "running=true")] == [pk]

    assert len(editor.api.patch(path, {"running": False})["messages"]) == 2
    assert listed(editor, "running=true") == []


def test_a_page_of_large_conversations_ends_early_and_the_next_goes_on(editor, agent, monkeypatch):
    monkeypatch.setattr(limits, "PAGE_BYTES", 40)
    ids = [recorded(editor.api, agent)[1] for _ in range(3)]
    first = editor.api.get("conversations")

    assert [each["id"] for each in first["conversations"]] == ids[:2]
    assert [each["id"] for each in listed(editor, f"pageToken={first['nextPageToken']}")] == ids[2:]


ROWS = [{"messages": WITH_A_TOOL, "ticket": "A-1"}, {"messages": EXCHANGE[:1], "running": True}]
FILES = {
    "log.jsonl": "\ufeff" + "\r\n".join(map(json.dumps, ROWS)),
    "log.json": json.dumps({"conversations": ROWS}, indent=1),
    "log.yaml": "".join(f"- {json.dumps(row)}\n" for row in ROWS),
    "log.csv": "messages,ticket,running\n"
    + "".join(
        '"{}",{}\n'.format(json.dumps(row["messages"]).replace('"', '""'), rest)
        for row, rest in zip(ROWS, ["A-1,", ",true"], strict=True)
    ),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_holds_running_and_finished_conversations(editor, agent, name):
    assert upload(editor, agent, name, FILES[name]).status_code == 200

    finished, running = listed(editor)
    assert (len(finished["messages"]), finished["running"], finished["metadata"]) == (4, False, {"ticket": "A-1"})
    assert (len(running["messages"]), running["running"]) == (1, True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [{"role": "robot", "content": "Hi"}]}', "its role must be"),
        ('{"messages": []}', "at least one message"),
        ('{"task": "Hi"}', "A conversation is an object such as"),
        ('{"messages": [', "not valid JSON"),
    ],
)
def test_one_bad_line_is_named_and_nothing_is_imported(editor, agent, line, cause):
    reply = upload(editor, agent, "log.jsonl", f"{json.dumps(ROWS[0])}\n{line}\n")

    assert reply.status_code == 400
    assert "Line 2" in reply.json()["error"]["message"]
    assert cause in reply.json()["error"]["message"]
    assert listed(editor) == []


def test_the_admin_imports_the_same_files(editor, agent):
    form = {"agent": agent["id"], "file": SimpleUploadedFile("log.jsonl", FILES["log.jsonl"].encode())}

    assert (
        "Imported 2 conversations." in editor.client.post("/admin/agents/conversation/import/", form, follow=True).text
    )


@pytest.mark.both_databases
def test_feedback_from_admin_and_api_is_the_same_feedback(editor, agent):
    path, pk = recorded(editor.api, agent)
    recorded(editor.api, agent, displayName="Unrated")
    editor.api.create(f"{path}/feedback", {"step": 2, "positive": True})
    form = {"conversation": pk, "step": 2, "positive": "false", "comment": "No date."}
    editor.client.post("/admin/agents/feedback/add/", form)

    [down] = editor.api.get(f"{path}/feedback?positive=false")["feedback"]
    assert (down["step"], down["comment"], down["author"]) == (2, "No date.", "editor")
    assert [conversation["id"] for conversation in listed(editor, "feedback=down")] == [pk]
    page = editor.client.get("/admin/agents/conversation/?feedback=down").text
    assert "1 up, 1 down" in page
    assert "Unrated" not in page


@pytest.mark.parametrize("step", [0, 1, 3, 5])
def test_feedback_goes_on_the_agents_replies_only(editor, agent, step):
    path, _ = recorded(editor.api, agent, WITH_A_TOOL)
    error = editor.api.create(f"{path}/feedback", {"step": step, "positive": False}, 400)["error"]

    assert error["details"][0]["field"] == "step"


def test_a_rated_reply_cannot_be_swapped_for_another(editor, agent):
    path, _ = recorded(editor.api, agent)
    editor.api.create(f"{path}/feedback", {"step": 2, "positive": False})

    editor.api.patch(path, {"messages": [EXCHANGE[0], {"role": "assistant", "content": "Other."}]}, 409)
    assert len(editor.api.patch(path, {"messages": EXCHANGE * 2})["messages"]) == 4


def test_only_its_author_or_an_admin_changes_feedback(admin, editor, agent):
    path, _ = recorded(editor.api, agent)
    admin.api.patch(agent["path"], {"editors": ["admin"]})
    admins, editors = (
        f"{path}/feedback/{member.api.create(f'{path}/feedback', {'step': 2, 'positive': True})['id']}"
        for member in (admin, editor)
    )

    editor.api.patch(admins, {"positive": False}, 403)
    editor.api.delete(admins, 403)
    assert editor.api.patch(editors, {"comment": "Clear."})["positive"]
    admin.api.delete(editors)
