import json

from playwright.sync_api import expect

from runs.models import Run
from runs.reports.summary import report


def test_a_curator_imports_recorded_conversations(open_page, editor):
    messages = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    rows = json.dumps([{"messages": messages, "stars": stars} for stars in (5, 2)]).encode()
    file = {"name": "logs.json", "mimeType": "application/json", "buffer": rows}
    page = open_page(editor)
    page.goto("/admin/runs/run/import-recorded/")

    page.get_by_label("File").set_input_files(file)
    page.get_by_label("Existing score").fill("stars")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_text("scores must be from 0 to 1")).to_be_visible()
    page.get_by_label("File").set_input_files(file)
    page.get_by_label("Highest possible score").fill("5")
    page.get_by_role("button", name="Import").click()

    page.wait_for_url("**/change/")
    assert report(Run.objects.get()).models[0].recorded.average == 70
