from django.urls import reverse
from playwright.sync_api import expect

from judging.models import Evaluator
from tests.support.reviews import start_judged_run


def test_a_curator_adds_an_evaluator_with_a_third_label_and_a_field(open_page, editor, provider):
    page = open_page(editor)
    page.goto(reverse("admin:judging_evaluator_add"))
    page.get_by_label("Name", exact=True).fill("Tone")
    page.get_by_label("Prompt", exact=True).fill("Was the agent polite?")
    page.get_by_role("button", name="Add a label").click()
    page.keyboard.type("Partly")
    page.get_by_label("Score").last.fill("0.5")
    page.get_by_role("button", name="Remove").first.click()
    page.get_by_role("button", name="Add a field").click()
    page.keyboard.type("gold")
    page.get_by_label("Title shown to the judge").fill("Expected answer")
    page.get_by_label("Judge model").select_option(label="TEST / judge")
    page.get_by_role("button", name="Save").click()

    expect(page.get_by_text("No (0), Partly (0.5)")).to_be_visible()
    assert Evaluator.objects.get().data_fields == {"gold": "Expected answer"}


def test_a_curator_works_through_the_random_sample(open_page, editor, provider, model_server, workers):
    run = start_judged_run(editor, model_server, cases=1)
    page = open_page(editor)
    while editor.api.get(f"evaluations/{run.pk}")["status"] in ("pending", "running"):
        page.wait_for_timeout(50)

    page.goto(run.page_url("review"))
    expect(page.get_by_text("My order 0 arrived broken.")).to_be_visible()
    for number in (1, 2):
        expect(page.get_by_text(f"Random item {number}.")).to_be_visible()
        page.get_by_label("Note (optional)").fill("Fine by me.")
        page.get_by_role("button", name="Passed").click()

    expect(page.get_by_text("Every item has been reviewed.")).to_be_visible()
    expect(page.get_by_role("row", name="pass 1")).to_contain_text("50.0%")
