import json

import pytest
from aiohttp import web
from django.core import serializers

from cases.content import CaseContent
from cases.models import Case, Dataset
from evalplatform.llm.messages import Message
from evalplatform.teams.models import AuditEntry
from tests.support.api import spec
from tests.tools.support import TOKEN, make_tool
from tools.models import Tool, ToolImplementation

LOOKUP = {"type": "lookup", "rows": [{"input": {"card_id": "1"}, "output": {"z_z": "a\0b", "a": 1}}]}


@pytest.fixture
def implementations(editor):
    tool = editor.api.create("tools", {"displayName": "Card", "toolName": "card", "description": "", "parameters": {}})
    return f"tools/{tool['id']}/implementations"


@pytest.fixture
def implement(editor, implementations):
    def create(config):
        return f"{implementations}/{editor.api.create(implementations, {'displayName': 'A', 'config': config})['id']}"

    return create


def test_an_implementation_is_listed_executed_and_becomes_the_default(editor, viewer, implementations, implement):
    path = implement(LOOKUP)
    implement({"type": "interactive"})

    first, _ = editor.api.get(implementations)["toolImplementations"]
    assert first["config"]["rows"] == LOOKUP["rows"]
    assert editor.api.get("tools?toolName=card")["tools"][0]["defaultImplementationId"] == first["id"]
    outcome = editor.api.post(f"{path}:execute", {"arguments": {"card_id": "1"}, "sessionId": "s"})
    assert json.dumps(outcome) == json.dumps({"output": LOOKUP["rows"][0]["output"], "error": None})
    assert editor.api.post(f"{path}:execute") == {"output": None, "error": "Nothing was found for these arguments."}
    viewer.api.post(f"{path}:execute", status=403)


@pytest.mark.parametrize(
    ("config", "field"),
    [
        ({"type": "magic"}, "config"),
        ({"type": ["lookup"]}, "config"),
        ({"type": "lookup", "row": []}, "config.row"),
        ({"type": "endpoint", "endpointUrl": "ftp://a.example"}, "config.endpointUrl"),
        ({"type": "mcp", "serverUrl": "https://a.example", "auth": {"token": "a\nb"}}, "config.auth.token"),
        ({"type": "mcp", "serverUrl": "https://a.example", "auth": {"headerName": "Host"}}, "config.auth.headerName"),
    ],
)
def test_a_bad_config_is_refused_by_field(editor, implementations, config, field):
    error = editor.api.create(implementations, {"displayName": "A", "config": config}, 400)["error"]

    assert [detail["field"] for detail in error["details"]] == [field]
    assert not ToolImplementation.objects.exists()


def test_null_means_the_default_but_hides_no_unknown_field(editor, implement, serve):
    unset = dict.fromkeys(["timeoutSeconds", "protocol", "auth", "idempotent"])
    path = implement({"type": "endpoint", "endpointUrl": serve(lambda received: received.body).url, **unset})

    assert editor.api.get(path)["config"]["timeoutSeconds"] == 60
    assert editor.api.post(f"{path}:execute", {"arguments": None, "sessionId": None})["output"] == {}
    assert editor.api.create("tools", {"toolName": "a", "description": None, "parameters": None})["description"] == ""
    assert "colour" in editor.api.create("tools", {"toolName": "a", "colour": None}, 400)["error"]["message"]


def test_a_token_is_write_only_and_bound_to_its_url(editor, implement, serve):
    server = serve(lambda received: received.headers.get("X-Key", "none"))
    auth = {"type": "apiKey", "token": TOKEN, "headerName": "X-Key"}
    protocol = {"type": "http", "method": "POST"}
    path = implement({"type": "endpoint", "endpointUrl": server.url, "protocol": protocol, "auth": auth})

    shown = editor.api.get(path)["config"]
    editor.api.patch(path, {"config": shown})
    editor.api.patch(path, {"displayName": "B", "config": {"idempotent": True}})
    moved = editor.api.patch(path, {"config": {"endpointUrl": f"{server.url}/other"}}, 400)

    assert "type the key again" in moved["error"]["message"]
    assert shown["auth"] == {"type": "apiKey", "headerName": "X-Key"}
    assert editor.api.post(f"{path}:execute")["output"] == "[key]" and server.received[0].headers["X-Key"] == TOKEN
    stored = serializers.serialize("json", [*ToolImplementation.objects.all(), *AuditEntry.objects.all()])
    assert TOKEN not in stored + str(Tool.objects.get().freeze())
    editor.api.patch(path, {"config": {"auth": None}})
    assert editor.api.post(f"{path}:execute")["output"] == "none"


@pytest.mark.parametrize("status", [400, 401, 500])
def test_execute_answers_200_when_the_tool_refuses_or_fails(editor, implement, serve, status):
    server = serve(lambda received: web.Response(status=status, text="No"))
    path = implement({"type": "endpoint", "endpointUrl": server.url})

    outcome = editor.api.post(f"{path}:execute", {"sessionId": "mine"})

    assert outcome["output"] is None and f"Endpoint returned HTTP {status}: No" in outcome["error"]
    assert server.received[0].headers["X-Session-Id"] == "mine"
    editor.api.post(f"{path}:execute", {"sessionId": "a\r\nb"}, 400)


def test_execute_keeps_a_stores_state_within_a_session(editor, implement):
    store = editor.api.create("stores", {"displayName": "Notes", "document": {"notes": {"1": {"text": "a"}}}})
    config = {"type": "store", "storeId": store["id"], "operation": "insert", "collection": "notes", "returns": "$key"}
    path = implement(config)

    outputs = [editor.api.post(f"{path}:execute", {"sessionId": id})["output"] for id in ("a", "a", "b", None, None)]

    assert outputs == ["2", "3", "2", "2", "2"]
    assert store["collections"] == [{"name": "notes", "records": 1, "fields": ["text"]}]
    assert editor.api.get(f"stores/{store['id']}:download") == {"notes": {"1": {"text": "a"}}}


def test_execute_puts_an_interactive_call_to_the_named_user_model(editor, provider, implement):
    path = implement({"type": "interactive"})

    assert "needs a user model" in editor.api.post(f"{path}:execute")["error"]
    assert editor.api.post(f"{path}:execute", {"userModelSpec": spec("user")})["output"] == "Done."


def test_what_belongs_elsewhere_is_refused(editor, outsider, implementations):
    store = outsider.api.create("stores", {"displayName": "Theirs", "document": []})
    config = {"type": "store", "storeId": store["id"], "operation": "find"}
    another = make_tool(editor, LOOKUP).default_implementation_id

    editor.api.create(implementations, {"displayName": "A", "config": config}, 400)
    editor.api.patch(implementations.removesuffix("/implementations"), {"defaultImplementationId": another}, 400)
    outsider.api.get(implementations, 404)


def test_tools_import_from_openai_arrays_whole_or_not_at_all(editor):
    schema = {"type": "object", "properties": {"z": {"type": "string"}, "a": {"type": "string"}}}
    tools = [
        {"type": "function", "function": {"name": "chat", "description": "D", "parameters": schema, "strict": True}},
        {"type": "function", "name": "responses", "description": None},
        {"toolName": "ours", "implementation": LOOKUP},
    ]

    for last in ({"name": "two words"}, {"name": "chat"}, {"type": "web_search"}, {"name": "a", "parameters": [1]}):
        error = editor.api.post("tools:import", {"tools": [*tools, last]}, 400)["error"]
        assert error["details"][0]["field"].startswith("tools.3")
    assert not Tool.objects.exists()

    chat, responses, ours = editor.api.post("tools:import", {"tools": tools})["tools"]
    assert json.dumps(chat["parameters"]) == json.dumps(schema)
    assert responses["parameters"] == {"type": "object", "properties": {}}
    assert ours["defaultImplementationId"] and not chat["defaultImplementationId"]


def test_a_store_needs_data_and_a_name_of_its_own(editor):
    editor.api.create("stores", {"displayName": "Shop"}, 400)
    editor.api.create("stores", {"displayName": "Shop", "document": "text"}, 400)
    editor.api.create("stores", {"displayName": "Shop", "document": {}})
    editor.api.create("stores", {"displayName": "Shop", "document": {}}, 409)


def test_a_persona_in_use_cannot_be_deleted(editor, project):
    persona = editor.api.create("personas", {"displayName": "Hurried", "description": "Types little."})
    path = f"personas/{persona['id']}"
    dataset = Dataset.objects.create(project=project, display_name="Cases")
    case = Case(dataset=dataset, shared_persona_id=persona["id"])
    case.set_content(CaseContent(messages=[Message(role="user", content="Hi")]))
    case.save()

    assert editor.api.patch(path, {"description": "Types less."})["displayName"] == "Hurried"
    assert "1 case" in editor.api.delete(path, 409)["error"]["message"]
    case.delete()
    editor.api.delete(path)
