import os
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

EXECUTABLES = ("chromium-headless-shell", "chromium", "chromium-browser")  # the first takes half the CPU time


@pytest.fixture
def browser(monkeypatch):
    executable = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, EXECUTABLES)), None)
    if not executable:
        pytest.skip("Chromium is not installed")
    # Playwright keeps an event loop running in this thread, which Django would take for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def open_page(live_server, browser):
    """`open_page(member)` gives a logged-in page. A console error or a request to another host fails the test."""
    faults = []

    def open_for(member, **options):
        context = browser.new_context(
            base_url=live_server.url, **{"viewport": {"width": 1400, "height": 900}} | options
        )
        context.set_default_timeout(20_000)
        if member:
            session = member.client.cookies["sessionid"].value
            context.add_cookies([{"name": "sessionid", "value": session, "url": live_server.url}])
        page = context.new_page()
        page.on("console", lambda said: said.type == "error" and faults.append(f"{said.text} {said.location['url']}"))
        page.on("pageerror", lambda error: faults.append(str(error)))
        own_hosts = ("", urlsplit(live_server.url).netloc)
        page.on("request", lambda request: urlsplit(request.url).netloc in own_hosts or faults.append(request.url))
        return page

    yield open_for
    assert faults == []
