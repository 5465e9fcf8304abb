from playwright.sync_api import expect

from evalplatform.llm.models import LanguageModel
from tests.llm.calls import KEY, error
from tests.support.servers import completion


def vendor(received):
    if received.headers.get("Authorization") != f"Bearer {KEY}":
        return error(401, message=f"Incorrect API key: {received.headers.get('Authorization')}")
    return completion("OK") if received.body else {"data": [{"id": "small"}, {"id": "<b>large</b>"}]}


def test_an_admin_adds_a_provider_tests_it_and_picks_its_models(open_page, admin, serve):
    page = open_page(admin)
    page.goto("/admin/llm/provider/add/")
    page.get_by_role("link", name="OpenRouter").click()
    expect(page.get_by_label("Base URL")).to_have_value("https://openrouter.ai/api/v1")
    page.get_by_label("Base URL").fill(f"{serve(vendor).url}/v1")
    page.get_by_label("API key", exact=True).fill("sk-mistyped-key")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_role("status")).to_contain_text("refused the API key")
    assert "sk-mistyped-key" not in page.content()

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("API key", exact=True).fill(KEY)
    page.get_by_role("button", name="Add another model").click()
    page.get_by_label("Model name").last.fill("tuned")
    page.get_by_text("Own price").last.click()
    page.get_by_label("Input", exact=True).last.fill("0.5")
    page.get_by_label("Output", exact=True).last.fill("2")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Fetch models").click()
    page.get_by_label("<b>large</b>").check()
    page.get_by_role("button", name="Add models").click()
    page.get_by_role("button", name="Test <b>large</b>").click()

    expect(page.get_by_role("status")).to_contain_text("<b>large</b> answered")
    expect(page.get_by_role("row", name="<b>large</b>")).to_contain_text("Unknown")
    assert dict(LanguageModel.objects.values_list("model_name", "price")) == {
        "tuned": {"input": 0.5, "output": 2},
        "<b>large</b>": None,
    }
