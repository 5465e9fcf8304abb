import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.agents.diffs import text_diff
from evalplatform.agents.models import AgentVersion
from tests.support.agents import new_agent, new_tool
from tests.support.runs import start


def prompts(api, agent):
    versions = api.get(f"{agent['path']}/versions")["versions"]
    return [version["systemPrompt"] for version in sorted(versions, key=lambda version: version["number"])]


def new_draft(api, agent, **fields):
    draft = api.create(f"{agent['path']}/drafts", fields)
    return draft | {
        "path": f"{agent['path']}/drafts/{draft['id']}",
        "page": f"/admin/agents/agentversion/{draft['id']}/",
    }


def test_only_a_real_change_publishes_a_version(editor, agent):
    editor.api.patch(agent["path"], {"displayName": "Helpdesk", "systemPrompt": "Be kind."})
    changed = editor.api.patch(agent["path"], {"systemPrompt": "Be brief."})

    assert (changed["displayName"], changed["productionVersionNumber"]) == ("Helpdesk", 2)
    assert prompts(editor.api, agent) == ["Be kind.", "Be brief."]


def test_a_draft_copies_what_it_leaves_out_and_shows_the_rest_as_a_diff(editor):
    agent = new_agent(editor.api, toolIds=[new_tool(editor.api)])
    workflows = [{"displayName": "Report", "instructions": "Write it."}]
    draft = new_draft(editor.api, agent, toolDescriptions={"look_up": "Finds an order."}, workflows=workflows)

    assert (draft["systemPrompt"], draft["toolIds"]) == ("Be kind.", agent["toolIds"])
    assert [(part["subject"], part["change"]) for part in draft["diff"]] == [
        ("Tool look_up", "changed"),
        ("Workflow Report", "added"),
    ]
    assert [line for line in draft["diff"][0]["lines"] if line["kind"] != "same"] == [
        {"kind": "removed", "text": "Description: Looks an order up."},
        {"kind": "added", "text": "Description: Finds an order."},
    ]
    assert editor.api.get(agent["path"])["toolDescriptions"] == {}
    assert editor.api.get(f"{agent['path']}/workflows")["workflows"] == []


def test_a_draft_reaches_evaluations_only_once_it_is_published(editor, agent, provider, model_server, work):
    draft = new_draft(editor.api, agent, systemPrompt="Be brief.")
    start(editor.actor, "Before", agentId=agent["id"])
    editor.api.post(f"{draft['path']}:publish")
    start(editor.actor, "After", agentId=agent["id"])
    work()

    sent = {tuple(message["content"] for message in body["messages"]) for body in model_server.requests_to("agent")}
    assert sent == {("Be kind.", "Before"), ("Be brief.", "After")}


@pytest.mark.both_databases
def test_publishing_over_a_newer_version_needs_consent(editor, agent):
    draft = new_draft(editor.api, agent, systemPrompt="Mine.")
    editor.api.patch(agent["path"], {"systemPrompt": "Theirs."})

    assert "Version 2 was published" in editor.api.post(f"{draft['path']}:publish", status=409)["error"]["message"]
    assert prompts(editor.api, agent) == ["Be kind.", "Theirs."]
    assert editor.api.post(f"{draft['path']}:publish", {"overwrite": True})["number"] == 3


def test_consent_in_the_admin_covers_only_the_version_that_was_shown(editor, agent):
    publish = new_draft(editor.api, agent, systemPrompt="Mine.")["page"] + "publish/"
    shown = editor.api.patch(agent["path"], {"systemPrompt": "Theirs."})["productionVersionId"]
    assert "Theirs." in editor.client.post(publish, follow=True).text
    newest = editor.api.patch(agent["path"], {"systemPrompt": "Newer still."})["productionVersionId"]

    assert editor.client.post(publish, {"replaces": shown}).url == publish
    editor.client.post(publish, {"replaces": newest})
    assert prompts(editor.api, agent) == ["Be kind.", "Theirs.", "Newer still.", "Mine."]


def test_a_form_opened_before_a_colleague_published_is_kept_as_a_draft(editor, agent):
    editor.api.patch(agent["path"], {"systemPrompt": "Theirs."})
    form = {"base": agent["productionVersionId"], "system_prompt": "Mine.", "publish": ""}

    assert "Publish anyway?" in editor.client.post(f"{agent['page']}edit/", form, follow=True).text
    assert prompts(editor.api, agent) == ["Be kind.", "Theirs."]
    assert [draft["systemPrompt"] for draft in editor.api.get(f"{agent['path']}/drafts")["drafts"]] == ["Mine."]


@pytest.mark.parametrize("prompt", ["One\nTwo\n", "One\r\nTwo\r\n"])
def test_an_untouched_form_publishes_nothing(editor, prompt):
    agent = new_agent(editor.api, systemPrompt=prompt)
    editor.client.post(f"{agent['page']}edit/", {"system_prompt": "One\r\nTwo\r\n", "publish": ""})

    assert prompts(editor.api, agent) == [prompt]


def test_a_published_version_cannot_be_edited_or_discarded(editor, agent):
    draft = new_draft(editor.api, agent, systemPrompt="Be brief.")
    editor.api.post(f"{draft['path']}:publish")

    editor.api.patch(draft["path"], {"systemPrompt": "Changed."}, 404)
    editor.api.delete(draft["path"], 404)
    assert "never changes" in editor.client.post(f"{draft['page']}edit/", {"system_prompt": "Changed."}).text
    assert editor.client.post(f"{draft['page']}discard/").status_code == 409
    assert prompts(editor.api, agent) == ["Be kind.", "Be brief."]


def test_rolling_back_adds_to_the_history(editor, agent):
    rollback = f"{agent['path']}/versions/{agent['productionVersionId']}:rollback"
    editor.api.patch(agent["path"], {"systemPrompt": "Be rude."})

    assert editor.api.post(rollback)["rationale"] == "Rolled back to version 1."
    editor.api.post(rollback, status=409)
    assert prompts(editor.api, agent) == ["Be kind.", "Be rude.", "Be kind."]


def test_a_change_in_the_tool_library_is_offered_and_never_slipped_in(editor):
    tool = new_tool(editor.api)
    agent = new_agent(editor.api, toolIds=[tool])
    editor.api.patch(f"tools/{tool}", {"description": "Reworded."})
    editor.client.post(f"{agent['page']}edit/", {"system_prompt": "Be brief.", "tools": [tool], "publish": ""})

    assert editor.api.get(agent["path"])["outdatedToolIds"] == [tool]
    assert "Tools changed in the library" in editor.client.get("/admin/agents/agent/").text
    editor.client.post(f"{agent['page']}refresh-tools/")
    held = [version.config.tools[0].definition.description for version in AgentVersion.objects.order_by("number")]
    assert held == ["Looks an order up.", "Looks an order up.", "Reworded."]


def test_an_agent_keeps_a_tool_that_the_library_has_lost(editor):
    tool = new_tool(editor.api)
    agent = new_agent(editor.api, toolIds=[tool])
    editor.api.delete(f"tools/{tool}")

    assert editor.api.patch(agent["path"], {"systemPrompt": "Be brief.", "toolIds": [tool]})["toolIds"] == [tool]
    assert "Deleted from the library" in editor.client.get(f"{agent['page']}change/").text


def test_a_refused_configuration_stores_no_agent(editor):
    twins = [new_tool(editor.api), new_tool(editor.api)]
    for fields, cause in [
        ({"toolIds": twins}, "Two of these tools are named “look_up”"),
        ({"toolIds": [twins[1] + 1]}, "no tool with id"),
        ({"toolDescriptions": {"missing": "Text"}}, "no tool “missing”"),
    ]:
        assert cause in editor.api.create("agents", {"displayName": "Support", **fields}, 400)["error"]["message"]

    assert editor.api.get("agents")["agents"] == editor.api.get("datasets")["datasets"] == []


def test_naming_editors_reserves_the_agent_for_them_and_the_admins(admin, editor, agent):
    editor.api.patch(agent["path"], {"editors": ["editor"]}, 403)
    admin.api.patch(agent["path"], {"editors": ["nobody"]}, 400)
    admin.client.post(f"{agent['page']}settings/", {"display_name": "Support", "editors": ["admin"]})

    assert editor.api.get(agent["path"])["editors"] == ["admin"]
    editor.api.create(f"{agent['path']}/drafts", {}, 403)
    editor.api.create(f"datasets/{agent['datasetId']}/cases", {"task": "Hi"}, 403)
    assert "Edit prompt and tools" not in editor.client.get(f"{agent['page']}change/").text
    admin.api.patch(agent["path"], {"editors": ["editor"]})
    editor.api.create(f"{agent['path']}/drafts", {})


@pytest.mark.both_databases
def test_deleting_an_agent_keeps_its_evaluations(editor, agent, provider, work):
    run = start(editor.actor, "Hi", agentId=agent["id"])
    editor.client.post(f"{agent['page']}delete/", {"post": "yes"})
    work()

    editor.api.get(agent["path"], 404)
    assert editor.api.get(f"evaluations/{run.pk}")["models"][0]["rubric"]["average"] == 100


@given(*[st.lists(st.sampled_from("abcd"), max_size=20)] * 2)
def test_a_diff_accounts_for_every_line_that_came_or_went(old, new):
    diff = text_diff("\n".join(old), "\n".join(new))
    removed, added = ([line.text for line in diff if line.kind == kind] for kind in ("removed", "added"))

    assert sorted(old + added) == sorted(new + removed)
    assert bool(diff) == (old != new)
