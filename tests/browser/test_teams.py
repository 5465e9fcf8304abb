from playwright.sync_api import expect

from tests.security.routes import admin_routes
from tests.security.samples import Samples
from tests.support.api import Api


def test_an_invited_person_joins_and_makes_a_key(open_page, admin):
    page = open_page(admin)
    page.goto("/admin/teams/membership/")
    page.get_by_role("link", name="Invite someone").click()
    page.get_by_label("Who is it for?").fill("A colleague")
    page.get_by_role("button", name="Create link").click()

    newcomer = open_page(None, permissions=["clipboard-read", "clipboard-write"])
    newcomer.goto(page.get_by_label("Invitation link").inner_text())
    newcomer.get_by_label("Username").fill("newcomer")
    newcomer.get_by_label("Password", exact=True).fill("a long new password")
    newcomer.get_by_label("Password confirmation").fill("a long new password")
    newcomer.get_by_role("button", name="Create account and join").click()
    newcomer.locator("#nav-sidebar").get_by_role("link", name="API keys").click()
    newcomer.get_by_role("link", name="New API key").click()
    newcomer.get_by_label("Name").fill("Nightly checks")
    newcomer.get_by_role("button", name="Create key").click()
    newcomer.get_by_role("button", name="Copy").click()
    expect(newcomer.get_by_role("button", name="Copied")).to_be_visible()
    api = Api(newcomer.evaluate("navigator.clipboard.readText()"), "shop")
    assert api.get("members")["members"][-1]["role"] == "editor"

    page.get_by_role("link", name="Done").click()
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("row", name="newcomer").get_by_role("button", name="Remove").click()
    expect(page.get_by_text("newcomer was removed from Shop.")).to_be_visible()
    api.get("members", 401)


def test_the_api_docs_work_offline_under_the_content_security_policy(open_page, project):
    page = open_page(None)
    page.goto("/v1/docs")

    expect(page.locator('[data-path="/v1/projects/{project}/agents"]').first).to_be_visible(timeout=20_000)


def test_markup_in_every_text_stays_text_on_every_page(open_page, admin, model_server):
    samples = Samples(70001, "Marker", f"{model_server.url}/v1")
    admin.client.force_login(samples.owner)
    page, opened = open_page(admin), 0
    for route in filter(lambda route: route.model, admin_routes()):
        path = next(route.paths(samples))
        reply = admin.client.get(path)
        if reply.status_code == 200 and "text/html" in reply["Content-Type"] and route.names_an_object:
            page.goto(path)
            opened += 1
            assert page.locator("img[src=x]").count() == 0, path

    assert opened > 10


def test_the_keyboard_hides_the_menu(open_page, editor):
    page = open_page(editor)
    page.goto("/admin/")
    expect(menu_link := page.get_by_role("link", name="Personas")).to_be_visible()

    page.get_by_role("button", name="Show or hide the menu").press("Enter")

    expect(menu_link).to_be_hidden()
