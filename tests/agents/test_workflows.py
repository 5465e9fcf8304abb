import pytest

from tests.support.runs import start

SCHEMA = {
    "type": "object",
    "properties": {"order": {"type": "integer", "description": "Its number"}, "note": {"type": "string"}},
    "required": ["order"],
    "additionalProperties": False,
}
BODY = {"displayName": "Report", "instructions": "Report on {order}.", "inputSchema": SCHEMA}


def form_with(*rows):
    form = {"display_name": "Report", "instructions": "Report on {order}.", "inputs_as": "rows"}
    form |= {"inputs-TOTAL_FORMS": len(rows), "inputs-INITIAL_FORMS": 0}
    return form | {f"inputs-{index}-{name}": value for index, row in enumerate(rows) for name, value in row.items()}


def workflows_of(member, agent):
    return member.api.get(f"{agent['path']}/workflows")["workflows"]


@pytest.mark.both_databases
def test_rows_of_inputs_become_a_schema_in_their_order(editor, agent):
    form = form_with(
        {"name": "order", "type": "integer", "required": "on", "description": "Its number"},
        {"name": "dropped", "type": "boolean", "DELETE": "on"},
        {"name": "note", "type": "string"},
    )
    editor.client.post(f"{agent['page']}add-workflow/", form)

    [workflow] = workflows_of(editor, agent)
    assert workflow["inputSchema"] == SCHEMA
    assert list(workflow["inputSchema"]["properties"]) == ["order", "note"]
    assert editor.api.get(agent["path"])["productionVersionNumber"] == 2


def test_two_inputs_cannot_share_a_name(editor, agent):
    form = form_with({"name": "order", "type": "integer"}, {"name": "order", "type": "string"})

    assert "Two inputs are named “order”" in editor.client.post(f"{agent['page']}add-workflow/", form).text
    assert workflows_of(editor, agent) == []


@pytest.mark.parametrize(
    "part", [{"type": "string", "enum": ["a"]}, {"type": ["string", "null"]}, {"type": "array"}, True]
)
def test_a_schema_that_rows_cannot_say_is_edited_as_json(editor, agent, part):
    workflow = editor.api.create(f"{agent['path']}/workflows", BODY | {"inputSchema": {"properties": {"a": part}}})
    form = editor.client.get(f"/admin/agents/workflow/{workflow['id']}/edit/").context["form"]

    assert form["inputs_as"].value() == "schema"


@pytest.mark.parametrize(
    "fault", [{"instructions": " "}, {"inputSchema": {"type": "array"}}, {"inputSchema": {"required": "order"}}]
)
def test_a_bad_workflow_is_refused_by_its_field(editor, agent, fault):
    error = editor.api.create(f"{agent['path']}/workflows", BODY | fault, 400)["error"]

    assert [detail["field"] for detail in error["details"]] == list(fault)
    assert editor.api.get(agent["path"])["productionVersionNumber"] == 1


def test_the_inputs_follow_the_instructions_as_data(editor, agent, provider, model_server, work):
    workflow = editor.api.create(f"{agent['path']}/workflows", BODY)
    start(editor.actor, agentId=agent["id"], workflow={"workflowId": workflow["id"], "inputs": {"order": 7}})
    work()

    [request] = model_server.requests_to("agent")
    assert request["messages"][-1]["content"] == 'Report on {order}.\n\nInputs:\n{\n  "order": 7\n}'


def test_rolling_back_brings_a_removed_workflow_back_under_its_id(editor, agent):
    workflow = editor.api.create(f"{agent['path']}/workflows", BODY)
    version = editor.api.get(agent["path"])["productionVersionId"]
    editor.client.post(f"/admin/agents/workflow/{workflow['id']}/delete/", {"post": "yes"})
    assert workflows_of(editor, agent) == []

    editor.api.post(f"{agent['path']}/versions/{version}:rollback")
    assert workflows_of(editor, agent) == [workflow]


def test_a_drafts_workflows_take_effect_when_it_is_published(editor, agent):
    kept, removed = (editor.api.create(f"{agent['path']}/workflows", BODY | {"displayName": name}) for name in "AB")
    page = f"/admin/agents/agentversion/{editor.api.create(agent['path'] + '/drafts', {})['id']}/"
    editor.client.post(f"{page}workflow/?workflow={kept['id']}", form_with() | {"display_name": "Renamed"})
    editor.client.post(f"{page}remove-workflow/", {"workflow": removed["id"]})
    editor.client.post(f"{page}workflow/", form_with())
    assert workflows_of(editor, agent) == [kept, removed]

    editor.client.post(f"{page}publish/")
    renamed, added = workflows_of(editor, agent)
    assert (renamed["id"], renamed["displayName"], added["displayName"]) == (kept["id"], "Renamed", "Report")
