from html.parser import HTMLParser

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.jsontext import canonical
from tests.support.api import spec
from tests.tools.support import TOKEN, all_keys, make_tool
from tools.admin.fields import LooseField, as_typed
from tools.kinds import KINDS
from tools.models import Store, Tool, ToolImplementation

ADD = reverse("admin:tools_toolimplementation_add")
PARAMETERS = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "count": {"type": "integer"}, "gift": {"type": "boolean"}},
}


class Filled(HTMLParser):
    """What a browser would post from a page left as it is."""

    def __init__(self, response):
        super().__init__()
        self.data, self.open = {}, None
        self.feed(response.text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        name = attributes.get("name")
        if tag in ("select", "textarea"):
            self.open = (tag, name)
        elif tag == "option" and self.open and ("selected" in attributes or self.open[1] not in self.data):
            self.data[self.open[1]] = attributes["value"]
        elif tag == "input" and name and (attributes.get("type") != "checkbox" or "checked" in attributes):
            self.data[name] = attributes.get("value", "on" if "checked" in attributes else "")

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.data[self.open[1]] = text.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self.open = None


def submit(member, url, **changes):
    return member.client.post(url, Filled(member.client.get(url)).data | changes)


def lookup(*inputs):
    outputs = ["42", {"a": None}, "two\nlines", None]
    rows = [{"input": given, "output": output} for given, output in zip(inputs, outputs, strict=False)]
    return {"type": "lookup", "rows": rows, "default": ""}


@pytest.mark.parametrize(
    "config",
    [
        lookup({"id": "007", "count": 0, "gift": False}, {"id": " "}, {}, {"count": "1"}),
        lookup({"id": ""}),
        lookup({"id": 7}, {"undeclared": 1}),
        {"type": "lookup", "rows": [{"input": {"count": number}, "output": number} for number in range(1200)]},
        {"type": "simulated", "model": spec("writer", maxNewTokens=9), "persona": "a\nb", "outputSchema": PARAMETERS},
        {"type": "interactive", "instructions": "Be brief."},
        {"type": "endpoint", "endpointUrl": "https://a.example", "auth": {"token": TOKEN, "headerName": "X-Key"}},
        {"type": "mcp", "serverUrl": "https://a.example", "idempotent": True, "remoteName": "a.b"},
        {
            "type": "store",
            "store": "Shop",
            "operation": "update",
            "collection": "shop.orders",
            "match": [{"field": "zip", "value": "19122"}],
            "conditions": [{"field": "$arguments.id", "operator": "oneOf", "value": ["a", 1], "message": "No."}],
            "edits": [{"field": "$store.shop[$key]", "ifPresent": True}, {"field": "n", "action": "add", "value": 1.5}],
            "returns": {"key": "$key"},
        },
    ],
    ids=lambda config: config["type"],
)
def test_saving_an_untouched_form_changes_nothing(editor, viewer, provider, config):
    editor.api.create("stores", {"displayName": "Shop", "document": {"shop": {"orders": []}}})
    tool = make_tool(editor, config, parameters=PARAMETERS)
    before, url = tool.freeze(), tool.default_implementation.get_absolute_url()

    assert submit(editor, url).status_code == submit(editor, tool.get_absolute_url()).status_code == 302

    assert Tool.objects.get().freeze() == before
    seen = viewer.client.get(url).text
    assert "Try it" not in seen and TOKEN not in seen + editor.client.get(url).text


@given(st.recursive(st.text() | st.booleans() | st.integers() | st.sampled_from(["1", "null", "[", "NaN"]), st.lists))
def test_a_value_reads_back_as_it_was_shown(value):
    assert canonical(LooseField().clean(as_typed(value))) == canonical(value)


def test_creating_an_implementation_leads_through_tool_and_kind(editor, outsider):
    tool = make_tool(editor, None)

    assert f"?tool={tool.pk}" in editor.client.get(ADD).text
    for kind in KINDS:
        assert f"kind={kind}" in editor.client.get(ADD, {"tool": tool.pk}).text
        assert editor.client.get(ADD, {"tool": tool.pk, "kind": kind}).status_code == 200
    assert outsider.client.get(ADD, {"tool": tool.pk}).status_code == 404
    assert editor.client.get(ADD, {"tool": "x"}).status_code == 404


def test_a_token_is_typed_again_for_a_new_url_or_removed(editor):
    tool = make_tool(editor, None)
    url = submit(editor, f"{ADD}?tool={tool.pk}&kind=endpoint", endpoint_url="https://a.example", token=TOKEN).url

    assert list(all_keys().values()) == [TOKEN]
    assert "type the key again" in submit(editor, url, endpoint_url="https://b.example").text
    refused = submit(editor, url, endpoint_url="nowhere", token=TOKEN).text
    assert "full URL" in refused and TOKEN not in refused
    submit(editor, url, forget_token="on")
    assert ToolImplementation.objects.get().secret is None


def test_broken_json_in_an_answer_is_not_taken_for_text(editor):
    url = make_tool(editor, lookup()).default_implementation.get_absolute_url()

    assert "Not valid JSON" in submit(editor, url, default='{"a": 1').text


def test_a_store_is_uploaded_and_a_bad_file_is_named(editor):
    def upload(content):
        file = SimpleUploadedFile("shop.json", content)
        return editor.client.post(reverse("admin:tools_store_add"), {"display_name": "Shop", "document": file})

    assert "Not valid JSON" in upload(b'{"a": ').text
    assert "Not valid JSON" in upload(b"\xff\xfe").text
    assert "object or array" in upload(b"7").text
    upload('\ufeff{"orders": [{"é": 1}]}'.encode())

    store = Store.objects.get()
    assert editor.client.get(store.page_url("download")).json() == {"orders": [{"é": 1}]}
    make_tool(editor, {"type": "store", "store": "Shop", "operation": "find", "collection": "orders"})
    assert "uses this store" in editor.client.post(store.page_url("delete"), {"post": "yes"}).text
    assert Store.objects.exists()


def test_a_pasted_request_is_imported(editor):
    url = reverse("admin:tools_tool_import")

    assert "Tool 2: " in submit(editor, url, tools='[{"name": "a"}, {"name": "b c"}]').text
    submit(editor, url, tools='{"model": "m", "tools": [{"type": "function", "function": {"name": "a"}}]}')
    assert Tool.objects.get().tool_name == "a"


def test_deleting_a_tool_says_that_its_implementations_go_too(editor):
    url = make_tool(editor, lookup()).page_url("delete")

    assert "Implementations: 1" in editor.client.get(url).text
    editor.client.post(url, {"post": "yes"})
    assert not ToolImplementation.objects.exists()


def test_the_default_implementation_can_be_changed(editor):
    tool = make_tool(editor, lookup())
    submit(editor, f"{ADD}?tool={tool.pk}&kind=interactive")

    editor.client.post(tool.implementations.get(kind="interactive").page_url("make_default"))

    assert Tool.objects.get().freeze().implementation.kind == "interactive"
