import re

import pytest
from playwright.sync_api import expect

from cases import library
from cases.models import Case, Tag
from cases.rows import CaseRow
from evalplatform.agents.versions import create_agent


@pytest.fixture
def agent(editor):
    return create_agent(editor.actor, "Support", "", [])


@pytest.fixture
def stocked(editor, agent):
    """Sixty cases, which is more than a page. Every tenth is about a refund, and the others about a parcel."""
    topics = ["refund" if number % 10 == 0 else "parcel" for number in range(60)]
    rows = [CaseRow(task=f"About {topic} {number}", tags=[topic]) for number, topic in enumerate(topics)]
    library.add_cases(editor.actor, library.dataset_of(agent), rows)
    return agent.page_url("cases")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def follow(page, name):
    page.locator("#content").get_by_role("link", name=name, exact=True).click()
    page.wait_for_load_state()  # or the next step may come before the page's scripts


def test_a_case_is_added_with_its_items_inline(open_page, editor, agent):
    page = open_page(editor)
    page.goto(agent.page_url("cases"))
    follow(page, "Add case")
    page.get_by_label("Task").fill("Cancel order 7")
    items = page.get_by_role("group", name="Scoring item")
    items.first.get_by_label("What must be true").fill("Confirms first")
    items.first.get_by_label("Weight").fill("3")
    press(page, "Add item")
    page.keyboard.type("A second thought")
    items.last.get_by_role("button", name="Remove").click()
    press(page, "Add item")
    items.last.get_by_label("Checked by").select_option("Reply matches a pattern")
    items.last.get_by_label("Pattern").fill("(")
    items.last.get_by_label("Veto").check()
    page.get_by_label("Tags").fill("orders, urgent")
    with page.expect_event("dialog") as leaving:
        page.evaluate("setTimeout(() => location.reload())")
    leaving.value.dismiss()
    press(page, "Save")

    expect(items.last.locator(".field-error")).to_be_visible()
    items.last.get_by_label("Pattern").fill("cancel+ed")
    press(page, "Save")

    expect(page.get_by_role("row", name="Cancel order 7")).to_contain_text("urgent")
    assert Case.objects.get().stored_content["scoringItems"] == [
        {"text": "Confirms first", "weight": 3},
        {"veto": True, "check": {"type": "regex", "value": "cancel+ed"}},
    ]


def test_a_selection_survives_paging_searching_filtering_and_grouping(open_page, editor, stocked, provider):
    page = open_page(editor)
    page.goto(stocked)
    count = page.locator("[data-count]")
    expect(page.get_by_role("button", name="Configure and run")).to_be_disabled()
    page.get_by_label("Select About parcel 11").check()
    expect(count).to_be_in_viewport()
    follow(page, "Next")
    page.get_by_label("Select About parcel 1", exact=True).check()
    page.get_by_label("Select About parcel 3", exact=True).click(modifiers=["Shift"])
    expect(count).to_have_text("4 selected")

    page.get_by_role("searchbox", name="Search").fill("PARCEL 11")
    press(page, "Search")
    expect(page.locator("[data-case]")).to_have_count(1)
    expect(page.locator("[data-case]")).to_be_checked()
    follow(page, "Clear filters")
    page.get_by_label("Tag", exact=True).select_option("refund (6)")
    press(page, "Select all 6 matching")
    expect(count).to_have_text("10 selected")
    follow(page, "Clear filters")
    page.get_by_label("Group by tag").check()
    page.locator("summary", has_text="refund").click()
    expect(page.locator("[data-case]:checked")).to_have_count(6)

    page.get_by_label("Tags to add or remove").fill("smoke")
    press(page, "Add tags")
    expect(page.locator("summary", has_text="smoke")).to_contain_text("10")
    page.get_by_label("Tags to add or remove").fill("refund")
    press(page, "Remove tags")
    expect(page.locator("summary", has_text="refund")).to_have_count(0)
    press(page, "Configure and run")
    expect(page.get_by_text("selected cases").locator("..")).to_contain_text("10")

    page.goto(stocked)
    page.on("dialog", lambda dialog: dialog.accept())
    press(page, "Delete")
    expect(page.get_by_text("Deleted 10 cases.")).to_be_visible()
    expect(count).to_have_text("0 selected")


def test_tags_are_renamed_merged_and_deleted(open_page, editor, stocked):
    page = open_page(editor)
    page.goto(stocked)
    follow(page, "Manage tags")
    follow(page, "parcel")
    page.get_by_label("Name").fill("orders")
    press(page, "Rename")
    follow(page, "refund")
    page.get_by_label("Merge into").fill("ordres")
    press(page, "Merge")
    expect(page.get_by_text("There is no tag named “ordres”.")).to_be_visible()
    page.get_by_label("Merge into").fill("orders")
    press(page, "Merge")
    follow(page, "orders")
    expect(page.get_by_text("60 cases have this tag.")).to_be_visible()
    follow(page, "Delete tag")
    page.get_by_role("button", name=re.compile("Yes")).click()

    expect(page.get_by_text("was deleted")).to_be_visible()
    assert (Tag.objects.count(), Case.objects.count()) == (0, 60)


def test_the_template_is_downloaded_previewed_and_imported(open_page, editor, agent, tmp_path):
    page = open_page(editor)
    page.goto(agent.page_url("cases"))
    follow(page, "Import")
    page.get_by_label("File").set_input_files(
        {"name": "wrong.csv", "mimeType": "text/csv", "buffer": b"task,item 1,weight 1\nHi,Greets,heavy"}
    )
    expect(page.get_by_role("alert")).to_contain_text("Row 2, column “weight 1”: “heavy” is not a number.")

    with page.expect_download() as download:
        follow(page, "Excel")
    download.value.save_as(template := tmp_path / download.value.suggested_filename)
    page.get_by_label("File").set_input_files(template)
    expect(page.get_by_role("row", name="My kettle arrived broken")).to_contain_text("veto")
    assert not Case.objects.exists()
    press(page, "Import 2 cases")

    expect(page.get_by_role("row", name="When are you open?")).to_be_visible()
    assert library.dataset_of(agent).cases.count() == 2


def test_a_phone_reads_cases_and_offers_no_editing(open_page, editor, stocked):
    page = open_page(editor, viewport={"width": 390, "height": 800})
    page.goto(stocked)
    expect(page.locator(".editing:visible, [data-case]:visible")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    follow(page, "About parcel 59")

    expect(page.locator(".phone-only").get_by_text("About parcel 59")).to_be_visible()
    expect(page.get_by_role("button", name="Save")).to_have_count(0)


def test_a_preview_that_fails_says_why(open_page, editor, agent):
    page = open_page(editor).context.new_page()  # one whose console may report the failed requests
    page.goto(agent.page_url("cases"))
    follow(page, "Import")
    file = {"mimeType": "text/csv", "buffer": b"task\nHi"}

    page.route(page.url, lambda route: route.fulfill(status=413, body="<h1>Too large</h1>"), times=1)
    page.get_by_label("File").set_input_files(file | {"name": "large.csv"})
    expect(page.locator("#preview")).to_have_text("The file is too large.")

    page.route(page.url, lambda route: route.abort(), times=1)
    page.get_by_label("File").set_input_files(file | {"name": "lost.csv"})
    expect(page.locator("#preview")).to_have_text("The file could not be read.")
