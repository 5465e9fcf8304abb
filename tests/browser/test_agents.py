import asyncio

from playwright.sync_api import expect

from tests.support.agents import new_agent, new_tool, proposed, recorded
from tests.support.servers import Call

expect.set_options(timeout=20_000)  # as long as `open_page` waits for an action


def click(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).click()


def open_tab(page, name):
    click(page.get_by_role("navigation", name="Sections"), name, "link")


def test_a_curator_drafts_publishes_over_a_colleague_and_rolls_back(open_page, editor):
    new_tool(editor.api)
    page = open_page(editor)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("/admin/agents/agent/add/")
    page.get_by_label("Name", exact=True).fill("Support")
    page.get_by_label("System prompt").fill("Be kind.")
    page.get_by_role("checkbox", name="look_up").check()
    click(page, "Create agent")
    click(page, "Edit prompt and tools", "link")
    page.get_by_label("System prompt").fill("Be kind.\nBe brief.")
    page.get_by_text("Describe it differently").click()
    page.get_by_label("own description of look_up").fill("Finds an order.")
    click(page, "Save as draft")
    expect(page.locator(".diff .added")).to_have_text(["+ Be brief.", "+ Description: Finds an order."])

    path = f"agents/{editor.api.get('agents')['agents'][0]['id']}"
    editor.api.patch(path, {"systemPrompt": "A colleague's."})
    click(page, "Publish")
    expect(page.get_by_role("alert")).to_contain_text("production is now version 2")
    click(page, "Publish anyway")
    expect(page.get_by_text("Version 3 is now in production")).to_be_visible()

    open_tab(page, "Versions")
    click(page, "Version 1", "link")
    click(page, "Roll back to this version")
    expect(page.get_by_text("Version 4 is now in production")).to_be_visible()
    assert editor.api.get(path)["systemPrompt"] == "Be kind."


def test_a_workflow_gets_typed_inputs_and_is_found_from_the_sidebar(open_page, editor):
    new_agent(editor.api, displayName="Billing")
    agent, page = new_agent(editor.api), open_page(editor)
    page.goto(f"{agent['page']}workflows/")
    click(page, "Add workflow", "link")
    page.get_by_label("Name", exact=True).fill("Status report")
    page.get_by_label("Instructions").fill("Report on the order.")
    for name, kind in (("order", "Whole number"), ("urgent", "Yes or no")):
        click(page, "Add input")
        page.keyboard.type(name)
        page.get_by_label("Type").last.select_option(label=kind)
    click(page, "Save and publish")
    click(page, "Edit workflow", "link")
    page.get_by_label("Required").last.uncheck()
    click(page, "Save and publish")

    page.locator("#nav-sidebar").get_by_role("link", name="Workflows").click()
    with page.expect_navigation():
        page.get_by_label("Agent", exact=True).select_option(label="Support")
    page.get_by_label("Workflow", exact=True).select_option(label="Status report")
    expect(page.get_by_role("row", name="order Whole number Yes")).to_be_visible()
    expect(page.get_by_role("row", name="urgent Yes or no No")).to_be_visible()


def test_a_chat_gets_feedback_and_becomes_reviewed_cases(open_page, editor, provider, model_server, workers):
    def support(body):
        last = body["messages"][-1]
        if last["content"] == "Think hard":
            return asyncio.sleep(600)
        return Call("look_up", {}) if last["role"] == "user" else f"Your order has {last['content']}."

    tasks = ["Where is order 7?", "Cancel order 7.", "Tell me a joke."]
    model_server.scripts = {"agent": support, "writer": lambda body: {"candidates": list(map(proposed, tasks))}}
    agent, page = new_agent(editor.api, toolIds=[new_tool(editor.api)]), open_page(editor)
    cases = f"datasets/{agent['datasetId']}/cases"
    editor.api.create(cases, {"task": "Where is order 12?"})
    page.goto(f"{agent['page']}chat/")
    page.get_by_label("Model", exact=True).select_option(str(provider.language_models.get(model_name="agent").pk))
    page.get_by_label("Message").fill("Where is order 7?")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Your order has shipped.")).to_be_visible()

    page.get_by_label("Message").fill("Think hard")
    click(page, "Send")
    expect(page.get_by_text("Waiting for the model")).to_be_visible()
    click(page, "Stop")
    expect(page.get_by_text("This turn was stopped.")).to_be_visible()

    model_server.scripts["agent"] = lambda body: "I have thought."
    click(page, "Try again")
    expect(page.get_by_text("Give feedback")).to_have_count(2)

    page.get_by_text("Give feedback").first.click()
    page.get_by_label("Comment").first.fill("It gave no date.")
    click(page, "Thumbs down")
    expect(page.get_by_text("Thumbs down from editor")).to_be_visible()

    click(page, "Design cases", "link")
    page.get_by_label("Model", exact=True).select_option(str(provider.language_models.get(model_name="writer").pk))
    click(page, "Propose cases")
    candidates = page.get_by_role("article")
    expect(candidates.first).to_contain_text("Where is order 12? (75% the same words)")
    click(candidates.last, "Drop")
    expect(candidates).to_have_count(2)
    click(candidates.last, "Edit", "link")
    page.get_by_label("Task").fill("Cancel order 8.")
    click(page, "Save")
    click(candidates.first, "Accept")
    expect(candidates).to_have_count(1)
    click(candidates, "Edit", "link")
    page.get_by_label("Tags").fill("cancelling")
    click(page, "Save and accept")

    click(page, "Cancel order 8.", "link")
    expect(page.get_by_text("Designed from Where is order 7?")).to_be_visible()
    assert [(case["task"], case["tags"], len(case["scoringItems"])) for case in editor.api.get(cases)["cases"][1:]] == [
        ("Where is order 7?", ["orders"], 2),
        ("Cancel order 8.", ["cancelling"], 2),
    ]


def test_a_phone_reads_an_agent_and_offers_no_changes(open_page, editor, provider):
    agent = new_agent(editor.api, systemPrompt="x" * 300, toolIds=[new_tool(editor.api)])
    draft = editor.api.create(f"{agent['path']}/drafts", {"systemPrompt": "Be brief."})
    page = open_page(editor, viewport={"width": 390, "height": 800})
    for path in (
        *(f"{agent['page']}{tab}/" for tab in ("change", "workflows", "chat", "versions")),
        f"/admin/agents/agentversion/{draft['id']}/change/",
        f"/admin/agents/conversation/{recorded(editor.api, agent)[1]}/change/",
    ):
        page.goto(path)
        assert page.locator(".page :is(.btn, textarea):visible").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, path
