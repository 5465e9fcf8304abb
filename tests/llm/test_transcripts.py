import re

import pytest
from django.template import Context, Engine, Template
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.errors import Refused
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.templatetags.transcripts import indented
from evalplatform.llm.transcripts import OpenAiMessages, api_messages, pair_calls, read_messages, write_messages
from evalplatform.values import Value


def calling(*ids):
    calls = [{"id": each, "type": "function", "function": {"name": "find", "arguments": "{}"}} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "name": "find", "content": content}


def results_of(*data):
    return [pair.result and pair.result.content for pair in pair_calls(read_messages(data))]


def render(data):
    return Template("{% load transcripts %}{% transcript messages %}").render(
        Context({"messages": read_messages(data)})
    )


def test_messages_are_read_as_people_have_them():
    messages = read_messages(
        [
            {"role": "developer", "content": [{"type": "text", "text": "Be"}, {"type": "text", "text": "kind"}]},
            {"role": "USER", "content": 42, "name": "ann"},
            {"role": "assistant", "function_call": {"name": "find", "arguments": {"id": "é"}}, "tool_calls": None},
            {"role": "function", "name": "find", "content": [{"order": 1}]},
            {"role": "assistant", "content": None, "refusal": "No.", "annotations": []},
        ]
    )

    assert [(message.role, message.content) for message in messages] == [
        ("system", "Be\nkind"),
        ("user", "42"),
        ("assistant", ""),
        ("tool", '[{"order": 1}]'),
        ("assistant", "No."),
    ]
    assert messages[2].tool_calls[0].arguments == '{"id": "é"}'
    assert pair_calls(messages)[0].result_step == 4


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ("hi", "must be an object"),
        ({"role": "robot", "content": "x"}, "role"),
        ({"role": "user", "text": "x"}, "no content"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": {}}]}, "image_url"),
        ({"role": "assistant", "tool_calls": [{"id": "1"}]}, "name"),
        ({"role": "user", "content": "x", "tool_calls": [{"name": "f"}]}, "assistant"),
    ],
)
def test_a_bad_message_is_refused_by_number(message, cause):
    class Body(Value):
        messages: OpenAiMessages

    with pytest.raises(Refused, match=f"messages: Message 2: .*{cause}"):
        Body.parse({"messages": [{"role": "user", "content": "Hi"}, message]})


calls = st.builds(ToolCall, id=st.text(min_size=1), name=st.text(), arguments=st.text())
any_message = st.one_of(
    st.builds(Message, role=st.sampled_from(["system", "user"]), content=st.text()),
    st.builds(Message, role=st.just("assistant"), content=st.text(), tool_calls=st.lists(calls, max_size=2)),
    st.builds(Message, role=st.just("tool"), content=st.text(), tool_call_id=st.none() | st.text(min_size=1)),
)


@given(st.lists(any_message, max_size=4))
def test_written_messages_read_back_the_same(messages):
    assert read_messages(write_messages(messages)) == messages
    assert read_messages([message.model_dump() for message in api_messages(messages)]) == messages


def test_each_result_goes_with_its_own_call_when_ids_repeat():
    assert results_of(calling("a"), result("a", "one"), calling("a"), result("a", "")) == ["one", ""]
    assert results_of(calling("a", "a"), result("a", "one"), result("a", "two")) == ["one", "two"]
    assert results_of(calling("a", "b"), result("b", "two"), result("a", "one")) == ["one", "two"]
    assert results_of(calling("a"), calling("a"), result("a", "late")) == [None, "late"]


def test_every_step_has_one_anchor_and_text_stays_text():
    markup = "<script>alert(1)</script>"
    html = render(
        [
            {"role": "system", "content": markup},
            {"role": "user", "content": markup},
            calling("a", "a"),
            result("a", markup),
            result("a", ""),
            result("nobody", "stray"),
        ]
    )

    assert re.findall(r'id="step-(\d)"', html) == ["1", "2", "3", "4", "5", "6"]
    assert html.count("&lt;script&gt;") == 3
    assert "(empty)" in html
    assert "stray" in html


def test_a_template_is_included_under_each_reply():
    vote = Engine.get_default().from_string("[{{ who }} votes on {{ step }}]")
    messages = read_messages([calling("a"), result("a", "x"), {"role": "assistant", "content": "Done."}])
    page = Template("{% load transcripts %}{% transcript messages after_reply=vote %}")

    html = page.render(Context({"messages": messages, "vote": vote, "who": "Ann"}))

    assert re.findall(r"\[.*]", html) == ["[Ann votes on 3]"]


def test_json_is_indented_only_when_that_changes_nothing():
    assert indented('{"a":1}') == '{\n  "a": 1\n}'
    for text in ('{"a":1,"a":2}', '{"price":1.50}', '{"a":1', "[NaN]"):
        assert indented(text) == text
