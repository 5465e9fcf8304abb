import json

import pytest

from evalplatform.errors import Refused
from tests.support.api import spec
from tests.tools.support import Talk, call, make_tool, target
from tools.errors import ToolFailure

ORDER_ID = {"type": "object", "properties": {"id": {"type": "integer"}}, "required": ["id"]}


def lookup(*rows, **config):
    return {"type": "lookup", "rows": [{"input": given, "output": answer} for given, answer in rows], **config}


def test_a_lookup_answers_with_the_row_whose_input_equals_the_arguments(editor):
    talk = Talk(make_tool(editor, lookup(({"a": 1, "b": [2]}, {"z": 1, "é": 2}), ({"a": True}, "yes"), ({}, None))))

    assert talk.ask(b=[2.0], a=1).content == '{"z": 1, "é": 2}'
    assert talk.ask(a=True).content == "yes"
    assert talk.ask().content == "null"
    assert talk.ask(a=1).is_error


@pytest.mark.parametrize(("default", "text"), [({"found": False}, '{"found": false}'), ("", ""), (0, "0")])
def test_a_lookup_falls_back_on_its_default(editor, default, text):
    result = Talk(make_tool(editor, lookup(default=default))).ask(a=1)

    assert (result.content, result.is_error, result.tool_call_id) == (text, False, "call_1")


def test_a_lookup_refuses_rows_that_disagree_or_are_too_large(editor):
    with pytest.raises(Refused, match="Rows 1 and 2 give different answers"):
        make_tool(editor, lookup(({"a": 1}, "x"), ({"a": 1.0}, "y")))
    with pytest.raises(Refused, match="at most 1 MiB"):
        make_tool(editor, lookup(({}, "é" * (2**19 + 1))))


def test_empty_arguments_are_an_empty_object(editor):
    assert Talk(make_tool(editor, lookup(({}, "ran")))).play(call(arguments=""))[0].content == "ran"


@pytest.mark.parametrize(
    ("bad", "told"),
    [
        (call(arguments='{"id":1'), "not valid JSON"),
        (call(arguments="[1]"), "must be a JSON object"),
        (call(arguments={"id": "1"}), "$.id: '1' is not of type 'integer'"),
        (call("other", {"id": 1}), "no tool named other. Available tools: tool"),
    ],
)
def test_a_bad_call_goes_back_to_the_model_unexecuted(editor, serve, bad, told):
    server = serve(lambda received: "ran")
    talk = Talk(make_tool(editor, {"type": "endpoint", "endpointUrl": server.url}, parameters=ORDER_ID))
    session = talk.toolbox.session("s", {}, caller=None)

    [result] = talk.play(bad)

    assert result.is_error and told in result.content
    assert server.received == []
    assert not session.is_live(bad) and session.may_repeat(bad)


def test_a_tool_without_an_implementation_fails_when_called(editor):
    with pytest.raises(ToolFailure, match="no implementation"):
        Talk(make_tool(editor, None)).ask()


def test_a_simulated_tool_is_shown_its_earlier_answers(editor, provider, model_server):
    model_server.scripts["writer"] = lambda body: {"balance": 40 + len(model_server.received)}
    config = {"type": "simulated", "model": spec("writer"), "persona": "A bank {x}."}
    talk = Talk(make_tool(editor, config, description="Reads a balance."))

    assert [talk.json(card="A"), talk.json(card="B")] == [{"balance": 41}, {"balance": 42}]

    system, request = (message["content"] for message in model_server.requests_to("writer")[1]["messages"])
    assert "A bank {x}." in system and "Reads a balance." in system
    assert '"arguments": {"card": "A"}, "result": {"balance": 41}' in request and request.endswith('{"card": "B"}')
    assert [each.api_model_name for each in talk.toolbox.priced_targets] == ["writer"]


@pytest.mark.parametrize(("schema", "good"), [(ORDER_ID, {"id": 7}), ({"type": "array"}, [7])])
def test_a_simulated_tool_is_held_to_its_output_schema(editor, provider, model_server, schema, good):
    replies = iter(['{"id": "7"}', json.dumps(good), "no", "no"])
    model_server.scripts["writer"] = lambda body: next(replies)
    talk = Talk(make_tool(editor, {"type": "simulated", "model": spec("writer"), "outputSchema": schema}))

    assert talk.json() == good
    with pytest.raises(ToolFailure, match="model that plays tool failed"):
        talk.ask()


def test_a_simulated_tool_needs_a_listed_model(editor, provider):
    tool = make_tool(editor, {"type": "simulated", "model": spec("writer")})
    provider.language_models.filter(model_name="writer").delete()

    with pytest.raises(Refused, match="“Simulated” of tool cannot be used"):
        tool.freeze()
    with pytest.raises(Refused, match="writer"):
        make_tool(editor, {"type": "simulated", "model": spec("writer")})


def test_the_simulated_user_answers_an_interactive_tool_and_remembers_it(editor, provider, model_server):
    model_server.scripts["user"] = lambda body: "Blue [[END]]"
    tool = make_tool(editor, {"type": "interactive", "instructions": "Name one colour."}, "ask_user")
    talk = Talk(tool, user=target(editor, "user"))

    assert talk.ask("ask_user", question="Colour?").content == "Blue"
    talk.ask("ask_user", question="Sure?")

    system, *turns = model_server.requests_to("user")[1]["messages"]
    assert "Name one colour." in system["content"] and "You are Ada." in system["content"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "user"]
    assert "Colour?" in turns[0]["content"] and turns[1]["content"] == "Blue" and "Sure?" in turns[2]["content"]
    with pytest.raises(ToolFailure, match="needs a user model"):
        Talk(tool).ask("ask_user")
