import pytest

from evalplatform.errors import Refused
from evalplatform.patterns import Undecidable
from evalplatform.values import Value
from judging.checks import run_check
from judging.items import Check, ScoringItem, ScoringItems
from tests.judging.steps import calls, no_store, reply, result, user


class Holder(Value):
    items: ScoringItems


def passes(messages, read_state=no_store, **check):
    return run_check(Check.parse(check), messages, read_state).passed


@pytest.mark.parametrize(
    ("kind", "value", "text", "expected"),
    [
        ("equals", "Yes", "Yes\n", True),
        ("equals", "Yes", "Yes.", False),
        ("equals", "", "", True),
        ("contains", "refund", "A refund is on its way", True),
        ("contains", "refund", "A Refund", False),
        ("contains", "earlier", "Done", False),
        ("notContains", "sorry", "Done", True),
        ("notContains", "sorry", "So sorry", False),
        ("regex", r"#\d{4}\b", "Order #1042 shipped", True),
        ("regex", r"(?i)^order \p{Lu}$", "ORDER É", True),
        ("regex", r"^\d+$", "12a", False),
        ("jsonSchema", {"required": ["id"]}, '{"id": 1}', True),
        ("jsonSchema", {"required": ["id"]}, "{}", False),
        ("jsonSchema", {}, 'Here: {"id": 1}', False),
        ("jsonSchema", {}, '{"id": NaN}', False),
        ("jsonSchema", {}, "[" * 5000, False),
    ],
)
def test_checks_on_the_last_reply(kind, value, text, expected):
    messages = [user("Hi"), reply("earlier"), user("And?"), reply(text), user("Bye")]

    verdict = run_check(Check(type=kind, value=value), messages, no_store)

    assert (verdict.passed, verdict.steps) == (expected, [4])


def test_a_closing_tool_call_is_not_the_last_reply():
    assert passes([user("Hi"), reply("One moment"), calls("transfer"), result("")], type="contains", value="moment")
    assert not passes([user("Hi"), calls("transfer")], type="regex", value=".*")


def test_times_counts_identical_calls():
    check = {"type": "toolCalled", "value": "find", "times": 2}

    assert [passes([calls(*["find"] * count)], **check) for count in (1, 2, 3)] == [False, True, False]
    assert passes([calls("find")], **check | {"type": "toolNotCalled"})


@pytest.mark.parametrize(
    ("given", "expected"),
    [({"id": 1, "more": 2}, True), ({"id": 1.0}, True), ({"id": True}, False), ({}, False), ('{"id":1', False)],
)
def test_listed_arguments_must_be_equal_as_json(given, expected):
    messages = [calls("find", arguments=given)]

    assert passes(messages, type="toolCalled", value="find", arguments={"id": 1}) is expected
    assert passes(messages, type="toolNotCalled", value="find", arguments={"id": 1}) is not expected


def test_order_allows_other_calls_between_and_the_maximum_counts_parallel_calls():
    messages = [calls("find", "think"), calls("cancel")]

    assert passes(messages, type="toolOrder", value=["find", "cancel"])
    assert not passes(messages, type="toolOrder", value=["cancel", "find"])
    assert not passes(messages, type="toolOrder", value=["find", "find"])
    assert [passes(messages, type="maxToolCalls", value=most) for most in (2, 3)] == [False, True]


def test_state_is_compared_at_a_pointer_and_a_missing_store_decides_nothing():
    def read(pointer, store):
        return {"": {}, "/status": "cancelled", "/note": None}[pointer]

    assert passes([], read, type="state", path="/status", value="cancelled")
    assert not passes([], read, type="state", path="/status", value="pending")
    assert passes([], read, type="state", path="/note", value=None)
    assert not passes([], read, type="state", path="/absent", value=None)
    with pytest.raises(Undecidable, match="no store"):
        passes([], type="state", path="/status", value="cancelled")


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        ({"text": " "}, "needs a text"),
        ({"text": "a", "weight": -1}, "items.0.weight"),
        ({"text": "a", "weight": 0}, "weight above 0"),
        ({"check": {"type": "similar", "value": "a"}}, "items.0.check.type"),
        ({"check": {"type": "contains"}}, "items.0.check.value"),
        ({"check": {"type": "contains", "value": ""}}, "text to look for"),
        ({"check": {"type": "contains", "value": "a", "times": 1}}, "takes no times"),
        ({"check": {"type": "regex", "value": "("}}, "regular expression"),
        ({"check": {"type": "jsonSchema", "value": {"type": "text"}}}, "Not a valid JSON Schema"),
        ({"check": {"type": "toolOrder", "value": "find"}}, "list of tool names"),
        ({"check": {"type": "maxToolCalls", "value": True}}, "whole number"),
        ({"check": {"type": "state", "value": 1}}, "needs a path"),
        ({"check": {"type": "state", "value": 1, "path": "orders.1"}}, "JSON Pointer"),
    ],
)
def test_a_bad_item_is_refused_by_its_cause(item, cause):
    with pytest.raises(Refused, match=cause):
        Holder.parse({"items": [item]})


def test_a_case_has_at_most_100_items():
    assert len(Holder.parse({"items": [{"text": "a"}] * 100}).items) == 100
    with pytest.raises(Refused, match="at most 100"):
        Holder.parse({"items": [{"text": "a"}] * 101})


def test_a_check_describes_itself_and_survives_storage():
    item = ScoringItem.parse({"check": {"type": "state", "path": "/note", "value": None, "store": "Shop"}})

    assert item.label == "At the end, /note in Shop is null"
    assert ScoringItem.model_validate(item.stored()) == item
    assert item.model_copy(update={"text": "No note"}).label == "No note"
