"""The whole loop, against a model whose answers depend on its system prompt."""

import re

from playwright.sync_api import expect

from tests.support.agents import proposed
from tests.support.evolution import PROMPT, RULE, Courier, generaliser, grouping, task
from tests.support.servers import reply_schema

expect.set_options(timeout=20_000)


def click(scope, name, role="button"):
    scope.get_by_role(role, name=name, exact=True).click()


def writer(body):
    wanted = reply_schema(body)["properties"]
    if "candidates" in wanted:
        items = [{"text": "Tells how to trace it.", "weight": 1, "veto": False}]
        return {"candidates": [proposed(task(7), items=items, persona="")]}
    return generaliser(body) if "edits" in wanted else grouping(body)


def judge(body):
    return {"item_1": {"reason": "Looked for a code.", "steps": [3], "passed": "TRK" in body["messages"][1]["content"]}}


def test_a_complaint_in_chat_ends_in_a_published_agent_that_compares_as_better(
    open_page, editor, provider, model_server, workers
):
    def choose(label, model):
        page.get_by_label(label, exact=True).select_option(label=f"TEST / {model}")

    def run_evaluation(name):
        click(page, "Execute")
        page.get_by_role("dialog").get_by_role("textbox").fill(name)
        click(page, "Run evaluation")
        expect(page.get_by_role("link", name="Run again")).to_be_visible()

    courier, page = Courier(editor.api, model_server, None), open_page(editor)
    model_server.scripts |= {"writer": writer, "judge": judge}
    courier.add_cases(*range(10, 17))

    page.goto(f"{courier.agent['page']}chat/")
    choose("Model", "agent")
    page.get_by_label("Message").fill(task(7))
    page.keyboard.press("Control+Enter")
    page.get_by_text("Give feedback").click()
    page.get_by_label("Comment").fill("It gave me no code.")
    click(page, "Thumbs down")
    expect(page.get_by_role("link", name="Go to self-evolution")).to_be_visible()

    click(page, "Design cases", "link")
    choose("Model", "writer")
    click(page, "Propose cases")
    click(page, "Accept")
    expect(page.get_by_role("article")).to_have_count(0)

    page.goto(f"{courier.agent['page']}evaluations/")
    click(page, "Run all cases", "link")
    choose("Model 1", "agent")
    choose("Judge", "judge")
    run_evaluation("Before")
    click(page, "Find failure modes", "link")
    choose("Model that groups the failures", "writer")
    click(page, "Find them")
    expect(page.get_by_role("heading", name="No code 8 results")).to_be_visible()

    for number in (7, 10):
        page.get_by_role("checkbox", name=task(number)).check()
    click(page, "Vetoed", "link")  # ticks outlast a filter that hides their results
    expect(page.get_by_text("No result fits these filters.")).to_be_visible()
    expect(page.get_by_text("2 ticked")).to_be_visible()
    click(page, "Go to self-evolution")
    expect(page.get_by_role("heading", name="Evidence 2")).to_be_visible()
    choose("Model that writes the draft", "writer")
    click(page, "Write a draft")
    expect(page.locator(".diff .added")).to_have_text([f"+ {RULE}"])
    draft = page.url
    click(page, task(10), "link")
    expect(page.get_by_role("link", name="Go to self-evolution")).to_be_visible()

    page.goto(draft)
    click(page, "Check draft", "link")
    click(page, "Start the check")
    expect(page.get_by_role("region", name="Held-out cases")).to_contain_text(re.compile(r"Better.*over 6 cases", re.S))
    expect(page.get_by_role("region", name="Evidence cases")).to_contain_text("+100.0 points over 2 cases")
    assert editor.api.get(courier.path)["systemPrompt"] == PROMPT

    click(page, "Publish")
    expect(page.get_by_text("Version 2 is now in production")).to_be_visible()
    page.goto(f"{courier.agent['page']}evaluations/")
    click(page, "Run again", "link")
    run_evaluation("After")
    click(page, "Compare", "link")
    verdict = page.get_by_role("region", name="Verdict")
    expect(verdict).to_contain_text("The candidate is better than the baseline: +100.0 points over 8 cases")


def test_an_improvement_is_started_from_the_agents_tab_and_followed_to_its_draft(
    open_page, editor, provider, model_server, workers
):
    courier, page = Courier(editor.api, model_server, None), open_page(editor)
    courier.add_cases(*range(14))
    page.goto(f"{courier.agent['page']}evolution/")
    click(page, "Improve automatically", "link")
    for label, model in (("Model that writes the draft", "writer"), ("Model to test", "agent")):
        page.get_by_label(label).select_option(str(provider.language_models.get(model_name=model).pk))
    click(page, "Start improving")
    expect(page.get_by_role("alert")).to_contain_text("too few cases to split")

    courier.add_cases(14)
    click(page, "Start improving")
    expect(page.get_by_role("region", name="Held-out cases")).to_contain_text("Better")
    page.get_by_role("link", name="Open draft").click()
    expect(page.locator(".diff .added")).to_have_text([f"+ {RULE}"])
