import html
import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from cases import files
from cases.models import Case, Dataset, Tag
from evalplatform.agents.models import Conversation
from evalplatform.teams.models import AuditEntry
from tests.cases.samples import AWKWARD_CASES, listed, upload


def url(page):
    return reverse(f"admin:cases_case_{page}")


def tasks_on(response):
    return [case.start for case, _ in response.context["cases"]]


def as_a_browser_posts(form):
    """An untouched case form, from its rendered values."""
    forms = [form]
    for rows in (form.earlier, form.items, form.metadata):
        forms += [rows.management_form, *rows]
    values = {field.html_name: field.value() for part in forms for field in part}
    return {
        name: re.sub("\r\n|\r|\n", "\r\n", str(value)).replace("\x00", "\ufffd")
        for name, value in values.items()
        if value is not None and value is not False
    }


def new_case(dataset, *items, **fields):
    data = {"dataset": dataset.pk if dataset else "", "task": "Cancel my order"}
    for name, count in {"messages": 0, "items": len(items), "metadata": 0}.items():
        data |= {f"{name}-TOTAL_FORMS": count, f"{name}-INITIAL_FORMS": 0}
    return data | {f"items-{n}-{key}": value for n, item in enumerate(items) for key, value in item.items()} | fields


def test_saving_an_untouched_case_changes_nothing(editor, dataset, add):
    cases = add(dataset, *AWKWARD_CASES)
    before = listed(editor, dataset.pk)

    for case in cases:
        form = editor.client.get(case.get_absolute_url()).context["form"]
        assert editor.client.post(case.get_absolute_url(), as_a_browser_posts(form)).status_code == 302

    assert json.dumps(listed(editor, dataset.pk)) == json.dumps(before)
    assert [case.fingerprint for case in Case.objects.order_by("pk")] == [case.fingerprint for case in cases]


def test_a_case_is_added_with_its_items(editor):
    data = new_case(
        None,
        {"text": "Is polite", "weight": "3", "veto": "on", "schema": "{left over"},
        {"kind": "toolCalled", "tool": "cancel", "arguments": 'id = "7"\r\nreason = too late\r\nn = 2'},
        {"text": "Removed", "DELETE": "on"},
        {"weight": "1"},
        new_name="Orders",
    )

    editor.client.post(url("add"), data)

    case = Case.objects.get(dataset__display_name="Orders")
    assert case.stored_content["scoringItems"] == [
        {"text": "Is polite", "weight": 3, "veto": True},
        {"check": {"type": "toolCalled", "value": "cancel", "arguments": {"id": "7", "reason": "too late", "n": 2}}},
    ]


@pytest.mark.parametrize(
    ("item", "control"),
    [({"kind": "regex", "pattern": "("}, "pattern"), ({"veto": "on"}, "text"), ({"kind": "maxToolCalls"}, "most")],
)
def test_a_wrong_item_is_marked_and_nothing_is_stored(editor, item, control):
    response = editor.client.post(url("add"), new_case(None, item))

    assert list(response.context["form"].items[0].errors) == [control]
    assert not Dataset.objects.exists()


def test_a_viewer_reads_a_case_and_finds_its_source(viewer, reserved, add):
    [case] = add(reserved, {"task": "<b>Hi</b>", "scoringItems": [{"text": "Greets"}], "metadata": {"items": 3}})
    source = Conversation.objects.create(project=reserved.project, agent=reserved.agent, display_name="Chat")
    Case.objects.update(source=source)

    page = viewer.client.get(case.get_absolute_url()).text

    assert "&lt;b&gt;Hi" in page and "Greets" in page and source.get_absolute_url() in page
    assert "<textarea" not in page


@pytest.mark.both_databases
def test_each_list_shows_its_own_cases(viewer, outsider, dataset, reserved, add):
    add(dataset, {"task": "Refund", "tags": ["money"]}, {"task": "Hours", "scoringItems": [{"text": "Names SUNDAY"}]})
    add(reserved, {"task": "Invoice", "tags": ["money"]})
    money, get = Tag.objects.get().pk, viewer.client.get

    assert tasks_on(get(url("changelist"))) == ["Invoice", "Hours", "Refund"]
    assert tasks_on(get(reserved.agent.page_url("cases"))) == ["Invoice"]
    assert tasks_on(get(dataset.get_absolute_url(), {"tag": money})) == ["Refund"]
    assert tasks_on(get(url("changelist"), {"tag": "none"})) == ["Hours"]
    assert tasks_on(get(url("changelist"), {"q": "sunday"})) == ["Hours"]
    groups = get(dataset.get_absolute_url(), {"grouped": "on"}).context["groups"]
    assert [(group["name"], group["count"]) for group in groups] == [("money", 1), ("Without tags", 1)]
    assert "money" not in outsider.client.get(url("changelist"), {"tag": money}).text
    assert outsider.client.get(url("ids")).json() == {"ids": []}
    assert outsider.client.get(url("export"), {"dataset": dataset.pk}).status_code == 404


@pytest.mark.parametrize("query", [{}, {"q": "task"}, {"grouped": "on"}])
def test_the_list_takes_as_many_queries_for_many_cases(editor, dataset, add, django_assert_num_queries, query):
    add(dataset, {"task": "Task", "tags": ["first"]})
    editor.client.get(url("changelist"))
    with CaptureQueriesContext(connection) as for_one:
        editor.client.get(url("changelist"), query)
    count = len(for_one)
    add(dataset, *({"task": f"Task {n}", "tags": [f"t{n}"]} for n in range(60)))

    with django_assert_num_queries(count):
        assert len(editor.client.get(url("changelist"), query).context["shown"]) == 50


def test_a_selection_with_a_reserved_case_is_refused_whole(editor, outsider, dataset, reserved, add):
    [mine], [theirs] = add(dataset, {"task": "Mine"}), add(reserved, {"task": "Theirs", "tags": ["kept"]})
    both = {"selection": f"{mine.pk},{theirs.pk}", "tags": "new"}

    assert editor.client.post(url("tag_selected"), both).status_code == 403
    assert editor.client.post(url("delete_selected"), both).status_code == 403
    assert editor.client.post(Tag.objects.get().page_url("delete"), {"post": "yes"}).status_code == 403
    outsider.client.post(url("delete_selected"), both)

    assert (Case.objects.count(), [tag.name for tag in Tag.objects.all()]) == (2, ["kept"])
    assert not AuditEntry.objects.filter(action__startswith="deleted").exists()


def test_a_tag_is_renamed_and_merged(editor, dataset, add):
    add(dataset, {"task": "1", "tags": ["refnd"]}, {"task": "2", "tags": ["money"]})
    tag = Tag.objects.get(name="refnd")

    assert "Merge the two" in editor.client.post(tag.get_absolute_url(), {"name": "money"}).text
    editor.client.post(tag.get_absolute_url(), {"name": "refund"})
    editor.client.post(Tag.objects.get(name="money").page_url("merge"), {"into": "refund"})

    assert [case["tags"] for case in listed(editor, dataset.pk)] == [["refund"], ["refund"]]


def test_an_import_is_previewed_before_it_is_stored(editor):
    text = "\ufeffquestion,criteria,owner\nCafé?,Answers,Sam\n"

    preview = editor.client.post(url("import"), {"file": upload("Faq.csv", text)})
    assert "Import 1 case" in preview.text and "Kept as metadata: owner" in preview.text
    refused = editor.client.post(url("import"), {"file": upload("Faq.csv", text + ",x,y"), "confirm": ""})
    assert "Row 3, column “question”: The task is empty." in html.unescape(refused.text)
    assert not Dataset.objects.exists()

    editor.client.post(url("import"), {"file": upload("Faq.csv", text), "confirm": ""})
    assert Case.objects.get(dataset__display_name="Faq").task == "Café?"


def test_the_templates_import_as_the_same_cases(viewer):
    contents = []
    for format in ("csv", "xlsx", "jsonl"):
        file = upload("a", viewer.client.get(url("template"), {"format": format}).getvalue())
        contents.append([(row.content(), row.tags) for row in files.read_cases(file, f"a.{format}")])

    assert contents[0] == contents[1] == contents[2] != []


def test_an_export_follows_the_filters(viewer, dataset, add):
    add(dataset, {"task": "Refund"}, {"task": "Hours"})

    response = viewer.client.get(url("export"), {"dataset": dataset.pk, "q": "hours", "format": "jsonl"})

    assert response.getvalue() == b'{"task": "Hours"}\n'
