"""A curator's ways through an evaluation, step by step, with real workers."""

import asyncio
import threading

import pytest
from aiohttp import web
from playwright.sync_api import expect

from evalplatform.agents.versions import create_agent
from tests.runs.reports.rows import Played, numbered_cases, stored_run
from tests.support.api import spec
from tests.support.runs import dataset_with, start
from tests.support.servers import Call, agreeable

pytestmark = pytest.mark.usefixtures("provider")
expect.set_options(timeout=20_000)

CHART_POINTS = "canvas => Chart.getChart(canvas).data.datasets.flatMap(dataset => dataset.data.map(point => point.x))"


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def follow(page, name):
    with page.expect_navigation():
        press(page, name, "link")


def choose(page, label, model, level=None):
    select = page.get_by_label(label, exact=True)
    select.select_option(label=f"TEST / {model}")
    if level:
        page.locator(".model-spec", has=select).get_by_label("Reasoning level").select_option(level)


def execute(page, name):
    press(page, "Execute")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill(name)
    press(page, "Run evaluation")


def unfold(page, name):
    page.locator("summary").get_by_text(name, exact=True).click()


def expect_status(page, status):
    expect(page.locator("#run-status")).to_have_text(status)


@pytest.fixture
def gate():
    """`gate.after(reply)` is a model's script that answers only once `gate.set()` has been called."""

    class Gate(threading.Event):
        def after(self, reply):
            async def script(body):
                while not self.is_set():
                    await asyncio.sleep(0.02)
                return reply

            return script

    return Gate()


def test_a_case_is_written_run_read_and_run_again(open_page, editor, model_server, workers, gate):
    verdicts = {"item_2": {"reason": "It adds a full stop.", "steps": [3], "passed": False}}
    model_server.scripts = {"agent": gate.after("OK."), "judge": lambda body: agreeable(body) | verdicts}
    agent, page = create_agent(editor.actor, "Shop", "Be brief."), open_page(editor)

    page.goto(agent.page_url("cases"))
    follow(page, "Add case")
    page.get_by_label("Task").fill("Say only OK")
    items = page.get_by_role("group", name="Scoring item")
    items.first.get_by_label("What must be true").fill("Says OK")
    items.first.get_by_label("Weight").fill("3")
    press(page, "Add item")
    items.last.get_by_label("What must be true").fill("Has no punctuation")
    press(page, "Save")

    page.get_by_label("Select Say only OK").check()
    press(page, "Configure and run")
    choose(page, "Model 1", "agent", "low")
    choose(page, "Judge", "judge", "high")
    expect(page.locator("#estimate")).to_contain_text("1 conversation from 1 case")
    execute(page, "First try")
    expect_status(page, "Running")

    page.goto(agent.page_url("evaluations"))
    page.get_by_role("navigation", name="Evaluations").get_by_text("First try").click()
    follow(page, "Refresh")
    scores = page.get_by_role("region", name="Scores")
    expect(scores).to_contain_text("No valid scores Rubric · 0/1 valid")
    gate.set()
    expect_status(page, "Completed")
    expect(scores).to_contain_text("75 Rubric · 1/1 valid")

    follow(page, "✗ 75")
    expect(page.locator("#judgment")).to_contain_text("Response OK.")
    item = page.get_by_role("listitem").filter(has_text="Has no punctuation")
    expect(item).to_contain_text("It adds a full stop.")
    item.get_by_text("Confirm or overrule").click()
    item.get_by_role("button", name="Overrule: passed").click()
    follow(page, "First try")
    expect(scores).to_contain_text("100 Rubric")

    follow(page, "Run again")
    execute(page, "Second try")
    expect_status(page, "Completed")
    follow(page, "Compare")
    page.get_by_role("row", name="Broken").get_by_role("link").click()
    expect(page.get_by_role("region", name="Baseline")).to_contain_text("The judge failed it")
    expect(page.get_by_role("region", name="Candidate").locator(".transcript")).to_contain_text("OK.")
    assert [body["reasoning_effort"] for body in model_server.requests_to("agent")] == ["low", "low"]
    assert [body["reasoning_effort"] for body in model_server.requests_to("judge")] == ["high", "high"]
    assert "punctuation" not in str(model_server.requests_to("agent"))


def test_a_conversation_is_run_with_tools_and_a_simulated_user(open_page, editor, provider, model_server, workers):
    model_server.scripts = {
        "agent": lambda body: Call("look_up", {}) if body["messages"][-1]["role"] == "user" else "It has shipped.",
        "user": lambda body: "Are you sure?",
    }
    provider.language_models.exclude(model_name="user").update(can_play_user=False)
    params = {"evaluatorType": "judge", "prompt": "Looks first?", "judgmentScores": {"yes": 1, "no": 0}}
    editor.api.create("evaluators", {"displayName": "Tool use", "params": params | spec("judge")})
    tool = editor.api.create("tools", {"displayName": "Look up", "toolName": "look_up"})
    dataset_with(editor.actor, {"task": "Where is my order?"})
    page = open_page(editor)

    page.goto("/admin/runs/run/")
    follow(page, "Configure and run")
    choose(page, "Model 1", "agent")
    page.get_by_label("Tool use").check()
    page.get_by_label("Dataset").select_option(label="Cases")

    unfold(page, "Tools")
    with page.expect_popup() as creating:
        press(page, "Create an implementation", "link")
    expect(creating.value.locator(".kind").first).to_be_visible()
    creating.value.close()
    for name in ("lost", "shipped"):
        config = {"type": "lookup", "rows": [], "default": name}
        editor.api.create(f"tools/{tool['id']}/implementations", {"displayName": f"Always {name}", "config": config})
    page.evaluate("dispatchEvent(new Event('focus'))")  # as on coming back from the other tab
    page.get_by_label("Always lost").check()
    page.get_by_label("Always shipped").check()
    expect(page.get_by_label("Always lost")).not_to_be_checked()

    unfold(page, "User model")
    user = page.get_by_label("Model that plays the user")
    expect(user.locator("option")).to_have_text(["None", "TEST / user"])
    choose(page, "Model that plays the user", "user")
    expect(page.locator("#estimate")).to_contain_text("Simulated user")
    press(page, "Remove user model")
    expect(page.locator("#estimate")).not_to_contain_text("Simulated user")
    unfold(page, "User model")
    choose(page, "Model that plays the user", "user")
    page.get_by_label("Max user turns").fill("2")
    execute(page, "With tools")

    expect_status(page, "Completed")
    follow(page, "✓ 100")
    expect(page.locator("#main aside")).to_contain_text("It reached the max user turns. Turns2 Tool calls2")
    press(page, "Transcript", "link")
    expect(page.locator(".tool-call").last).to_be_visible()
    expect(page.locator(".tool-call").last).to_contain_text("shipped")
    assert "Are you sure?" in str(model_server.requests_to("judge"))


def test_a_workflow_is_compared_on_two_models_and_judged_again(open_page, editor, model_server, workers, gate):
    rating = {"summary": "Mostly right.", "findings": [{"text": "It is terse.", "step": 2}], "efficiency": 3}
    model_server.scripts = {"agent": gate.after("Shipped."), "judge": lambda body: rating | {"correctness": 3}}
    agent = editor.api.create("agents", {"displayName": "Shop"})
    schema = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}
    body = {"displayName": "Report", "instructions": "Report on the order.", "inputSchema": schema}
    editor.api.create(f"agents/{agent['id']}/workflows", body)
    page = open_page(editor)

    page.goto("/admin/")
    page.locator("#nav-sidebar").get_by_role("link", name="Workflows").click()
    expect(page.get_by_label("Agent", exact=True)).to_have_value(str(agent["id"]))
    with page.expect_navigation():
        page.get_by_label("Workflow", exact=True).select_option(label="Report")
    page.get_by_role("navigation", name="Sections").get_by_text("Evaluations").click()
    expect(page.get_by_text("No evaluations yet")).to_be_visible()
    follow(page, "New evaluation")

    for _ in range(7):
        press(page, "Add a model")
    expect(page.get_by_role("button", name="Add a model")).to_be_disabled()
    choose(page, "Model 1", "agent")
    choose(page, "Model 2", "writer")
    choose(page, "Model 8", "rival")
    press(page, "Remove Model 2")
    choose(page, "Judge", "judge")
    expect(page.get_by_label("Run timeout (seconds)")).to_have_value("900")
    page.get_by_label("Parallel runs").fill("2")
    expect(page.get_by_text("can change the same files and services")).to_be_visible()
    page.get_by_label("order").fill("1042")
    page.get_by_label("Additional judge instructions").fill("Expect one word.")
    press(page, "Run evaluation")
    expect_status(page, "Running")
    gate.set()
    expect_status(page, "Completed")

    rows = page.get_by_role("region", name="Ratings").locator("tbody tr")
    expect(rows).to_contain_text(["agent 69.38", "rival 69.38"])
    usage = page.get_by_role("img", name="against its usage")
    assert usage.evaluate(CHART_POINTS) == [110, 110]
    press(page, "Calls")
    assert usage.evaluate(CHART_POINTS) == [0, 0]
    assert page.get_by_role("img", name="correctness and efficiency").evaluate(CHART_POINTS)[:2] == [75, 75]
    unfold(page, "Scoring")
    expect(page.get_by_text("Score = 100 × Q")).to_be_visible()

    rows.get_by_role("link", name="agent").click()
    expect(page.locator("#judgment")).to_contain_text("Correctness3 of 4 Efficiency3 of 4")
    press(page, "View step 2", "link")
    expect(page.locator("#step-2")).to_be_in_viewport()
    expect(page.locator("#judgment")).to_be_hidden()

    page.keyboard.press("u")
    follow(page, "Judge again")
    choose(page, "Judge", "second-judge")
    press(page, "Judge executions")
    expect(rows.first).to_contain_text("agent 95")
    expect_status(page, "Completed")
    follow(page, "Pass 1 · judge")
    expect(rows.first).to_contain_text("69.38")
    [played] = model_server.requests_to("agent")
    assert "1042" in played["messages"][0]["content"]
    assert "Expect one word." in str(model_server.requests_to("second-judge"))


def test_a_run_is_stopped_and_its_failures_are_retried(open_page, editor, model_server, workers, gate):
    model_server.scripts = {"agent": lambda body: web.Response(status=400, text="Broken."), "rival": gate.after("Hi")}
    page = open_page(editor)
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(start(editor.actor, "Hello", models=[spec("agent"), spec("rival")]).get_absolute_url())

    expect(page.get_by_role("region", name="Progress")).to_contain_text("1 of 2 finished")
    press(page, "Stop")
    expect_status(page, "Stopped")
    expect(page.get_by_role("article")).to_contain_text(["1 failed to run", "1 cancelled"])
    del model_server.scripts["agent"]
    press(page, "Retry failed")

    expect(page.get_by_role("article")).to_contain_text(["100 Rubric · 1/1 valid", "No valid scores"])


def test_the_keyboard_moves_through_filtered_results_and_a_phone_only_reads(open_page, editor):
    agent = create_agent(editor.actor, "Shop")
    marks = ["0", "1", Played("0", reply="x" * 300)]
    run = stored_run(editor.actor, numbered_cases(3), marks, marks, agent=agent, display_name="Long name " * 20)
    waiting = stored_run(editor.actor, numbered_cases(1), [Played(end="")], agent=agent)
    page = open_page(editor, color_scheme="dark")

    page.goto(run.get_absolute_url())
    follow(page, "Not passed")
    with page.expect_navigation():
        page.get_by_label("Model", exact=True).select_option(label="model-1")
    page.locator(".chip:not(.dimmed)").first.click()
    press(page, "Transcript", "link")
    with page.expect_navigation():
        page.keyboard.press("j")
    expect(page.locator("#transcript")).to_be_visible()
    expect(page.locator("#transcript")).to_contain_text("Task 2")
    expect(page.get_by_role("button", name="Next")).to_be_disabled()

    page.set_viewport_size({"width": 375, "height": 700})
    urls = [page.url.split("#")[0], "/admin/", "/admin/runs/run/add/", agent.page_url("evaluations")]
    for url in [*urls, run.get_absolute_url(), run.page_url("compare"), waiting.get_absolute_url()]:
        page.goto(url)
        expect(page.locator("#main h1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 375, url
        expect(page.locator("#main form[method=post]:visible, #main .btn.primary:visible")).to_have_count(0)


def test_live_progress_outlasts_a_server_that_is_away(open_page, editor, model_server, workers, gate):
    model_server.scripts = {"agent": gate.after("Hi")}
    page = open_page(editor).context.new_page()  # one whose console may report the failed request
    page.route("**/live/*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"), times=1)

    with page.expect_response(lambda response: "/live/" in response.url and response.ok):
        page.goto(start(editor.actor, "Hello").get_absolute_url())

    expect(page.get_by_role("region", name="Progress")).to_contain_text("0 of 1 finished")
