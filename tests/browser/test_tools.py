from playwright.sync_api import expect

from tools.models import Tool

ORDERS = b'{"orders": {"1042": {"status": "pending", "note": "<img src=x onerror=alert(1)>"}}}'


def test_a_curator_declares_and_tries_a_store_tool_without_writing_json(open_page, editor):
    page = open_page(editor)
    page.goto("/admin/tools/store/add/")
    page.get_by_label("Name").fill("Shop")
    page.get_by_label("JSON file").set_input_files({"name": "a.json", "mimeType": "text/plain", "buffer": ORDERS})
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("cell", name="status, note")).to_be_visible()

    page.goto("/admin/tools/tool/add/")
    page.get_by_label("Name for the model").fill("cancel_order")
    page.get_by_role("button", name="Add parameter").click()
    page.get_by_label("Name", exact=True).fill("order_id")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("link", name="Create an implementation").click()
    page.locator(".kind", has_text="own copy").click()

    changes = page.get_by_role("group", name="Changes")
    expect(changes).to_be_hidden()
    page.get_by_label("Operation").select_option("update")
    match, conditions = page.get_by_role("group", name="Which records"), page.get_by_role("group", name="Only if")
    page.get_by_role("button", name="Add condition").click()
    page.get_by_role("button", name="Add change").click()
    rows = [(match, "$key", "$arguments.order_id"), (conditions, "status", "pending"), (changes, "status", "cancelled")]
    for group, field, value in rows:
        group.get_by_label("Field", exact=True).fill(field)
        group.get_by_label("Value", exact=True).fill(value)
    conditions.get_by_label("Otherwise refuse with").fill("Only pending orders can be cancelled.")
    page.get_by_role("button", name="Save").click()

    page.get_by_label("order_id").fill("1042")
    page.get_by_label("Session").fill("mine")
    page.get_by_role("button", name="Call the tool").click()
    expect(page.locator("#outcome")).to_contain_text('/orders/1042/status: "pending" → "cancelled"')
    expect(page.locator("#outcome")).to_contain_text("<img src=x")
    page.get_by_role("button", name="Call the tool").click()
    expect(page.locator("#outcome")).to_contain_text("Only pending orders can be cancelled.")
    assert Tool.objects.get().parameters["required"] == ["order_id"]
