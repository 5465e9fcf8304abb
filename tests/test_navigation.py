"""What every admin page shares: the sidebar, the heading and an empty list."""

import pytest

from evalplatform.admin.navigation import sidebar
from evalplatform.agents.versions import create_agent
from tests.runs.reports.rows import numbered_cases, stored_run
from tests.support.pages import text_of


def test_a_page_without_an_entry_marks_the_one_that_leads_to_it(editor):
    agent = create_agent(editor.actor, "Shop")
    run = stored_run(editor.actor, numbered_cases(1), ["1"])
    pages = {
        "/admin/": "Home",
        agent.production.get_absolute_url(): "Agents",
        run.results.get().get_absolute_url(): "Evaluations",
        "/admin/tools/toolimplementation/": "Tools",
    }
    for url, entry in pages.items():
        groups = sidebar(editor.client.get(url).wsgi_request)
        assert [item["title"] for group in groups for item in group["items"] if item["active"]] == [entry]


@pytest.mark.parametrize(
    ("query", "says", "offers_all"),
    [("", "No evaluations yet.", False), ("?q=tea", "Nothing fits", True), ("?kind__exact=imported", "Nothing", True)],
)
def test_only_a_narrowed_list_offers_to_show_all(editor, query, says, offers_all):
    page = text_of(editor.client.get(f"/admin/runs/run/{query}"))

    assert says in page
    assert ("Show all" in page) == offers_all
    assert "Runs" not in page
