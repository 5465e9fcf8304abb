import copy
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform.errors import Refused
from evalplatform.jsontext import canonical
from tests.tools.support import Talk, make_tool
from tools.errors import ToolFailure
from tools.stores.document import MISSING, differences, pointer_path, value_at, written
from tools.stores.references import Scope, path_text, steps_of
from tools.stores.rules import StoreTest
from tools.toolbox import Toolbox

SHOP = {
    "orders": {
        "1": {"status": "pending", "total": 0.1, "notes": []},
        "a/b": {"status": "shipped", "total": 30},
    },
    "users": [
        {"id": 1, "name": {"first": "Ada"}, "zip": "10"},
        {"id": 2, "name": {"first": "Bo"}, "zip": "10"},
        {"id": 3, "name": {"first": "Cy"}, "zip": "20"},
    ],
}
BY_KEY = [{"field": "$key", "value": "$arguments.id"}]
BY_ZIP = [{"field": "zip", "value": "$arguments.zip"}]


@pytest.fixture
def store(editor):
    return editor.api.create("stores", {"displayName": "Shop", "document": SHOP})


@pytest.fixture
def declare(editor, store):
    def declared(operation, collection="orders", **config):
        config = {"type": "store", "store": "Shop", "operation": operation, "collection": collection, **config}
        return make_tool(editor, config, operation)

    return declared


@pytest.fixture
def cancel(declare):
    return declare(
        "update",
        match=BY_KEY,
        conditions=[{"field": "status", "value": "pending", "message": "Only pending orders can be cancelled."}],
        edits=[{"field": "status", "value": "cancelled"}, {"field": "reason", "value": "$arguments.reason"}],
    )


def test_get_returns_the_matching_record_or_the_curators_message(declare):
    talk = Talk(declare("get", match=BY_KEY, notFoundMessage="No such order."))

    assert talk.json("get", id=1) == talk.json("get", id="1") == SHOP["orders"]["1"]
    for arguments in ({"id": "2"}, {"id": ["1"]}, {"id": None}, {"id": "$key"}, {}):
        assert talk.ask("get", **arguments).content == "No such order."


def test_find_is_narrowed_by_the_arguments_that_were_given(declare):
    by_name = {"field": "name.first", "operator": "equalsIgnoringCase", "value": "$arguments.first"}
    talk = Talk(declare("find", "users", match=[*BY_ZIP, by_name], returns={"user": "$record.id", "price": "$5"}))

    assert talk.json("find", zip="10", first="BO") == [{"user": 2, "price": "$5"}]
    assert [found["user"] for found in talk.json("find", zip="10", first=None)] == [1, 2]
    assert talk.json("find", zip="30") == []


def test_a_write_survives_a_restart_and_stays_in_its_conversation(declare, cancel):
    talk = Talk(cancel, declare("get", match=BY_KEY))

    talk.ask("update", id="1", reason="$record.total")

    assert talk.json("get", id="1")["status"] == "cancelled"
    again = talk.ask("update", id="1")
    assert (again.content, again.is_error) == ("Only pending orders can be cancelled.", True)
    assert talk.toolbox.changes(talk.state) == [
        ("Shop", "/orders/1/status", "pending", "cancelled"),
        ("Shop", "/orders/1/reason", None, "$record.total"),
    ]
    assert "shipped" not in json.dumps(talk.state)
    assert talk.toolbox.read_state(talk.state, "/orders/1/status", "Shop") == "cancelled"
    assert talk.toolbox.read_state({}, "", None) == SHOP


def test_read_state_says_what_is_missing(cancel):
    toolbox = Talk(cancel).toolbox

    assert toolbox.read_state({}, "/orders/a~1b/total", None) == 30
    for pointer, store, told in [
        ("/users/3", None, "nothing at"),
        ("/users/-1", None, "nothing"),
        ("", "X", "no store"),
    ]:
        with pytest.raises(LookupError, match=told):
            toolbox.read_state({}, pointer, store)


def test_edits_add_append_and_remove_or_change_nothing(declare):
    edits = [
        {"field": "notes", "action": "append", "value": {"was": "$record.total"}},
        {"field": "total", "action": "add", "value": "$arguments.amount"},
        {"field": "credit.left", "action": "subtract", "value": 2},
        {"field": "status", "action": "remove"},
    ]
    talk = Talk(declare("update", match=BY_KEY, edits=edits))

    assert talk.ask("update", id=1, amount="much").is_error
    assert talk.toolbox.changes(talk.state) == []
    assert talk.json("update", id=1, amount=0.2) == {"total": 0.3, "notes": [{"was": 0.1}], "credit": {"left": -2}}


def test_an_insert_never_overwrites(declare):
    keyed = Talk(declare("insert", newKey="$arguments.id"))
    numbered = Talk(declare("insert", edits=[{"field": "id", "value": "$key"}]))

    assert keyed.json("insert", id="-", item="hat") == {"id": "-", "item": "hat"}
    assert "already exists" in keyed.ask("insert", id="-").content
    assert keyed.ask("insert").is_error
    assert [numbered.json("insert"), numbered.json("insert")] == [{"id": "3"}, {"id": "4"}]


def test_a_list_gains_and_loses_single_records(declare):
    by_id = [{"field": "id", "value": "$arguments.id"}]
    talk = Talk(declare("insert", "users"), declare("delete", "users", match=by_id))

    talk.ask("delete", id=1)
    talk.ask("insert", id=4)

    assert talk.toolbox.changes(talk.state) == [
        ("Shop", "/users/0", SHOP["users"][0], None),
        ("Shop", "/users/2", None, {"id": 4}),
    ]


def test_a_write_that_matches_several_records_changes_none(declare):
    talk = Talk(declare("delete", "users", match=BY_ZIP))

    assert "More than one" in talk.ask("delete", zip="10").content
    assert talk.toolbox.changes(talk.state) == []


LIBRARY = {
    "members": {"a@b.c": {"fine": 0.1, "loans": 1}, "free": {"loans": 1}},
    "loans": {"1": {"member": "a@b.c"}, "2": {"member": "free"}, "3": {"member": "gone"}},
    "books": {"x": {"title": "Emma", "copies": {"7": {"out": True}}}, "y": {"title": "Kim", "copies": {"8": {}}}},
    "town": {"branches": [{"name": "North"}]},
}


@pytest.fixture
def library(editor, store):
    return editor.api.patch(f"stores/{store['id']}", {"document": LIBRARY})


def test_records_inside_records_are_listed_read_and_changed(library, declare):
    lend = declare("update", "books.*.copies", match=BY_KEY, edits=[{"field": "out", "value": True}])
    talk = Talk(lend, declare("get", "books.*.copies", match=BY_KEY))

    assert [(each["name"], each["records"]) for each in library["collections"][4:]] == [
        ("books.*.copies", 2),
        ("town.branches", 1),
    ]
    assert talk.json("update", id=8) == talk.json("get", id=7) == {"out": True}
    assert talk.toolbox.changes(talk.state) == [("Shop", "/books/y/copies/8/out", None, True)]
    assert talk.ask("get", id="x").is_error


def test_a_find_may_answer_with_an_object_but_drops_no_record(library, declare):
    titles = Talk(declare("find", "books", keyedBy="$record.title", returns="$key"))

    assert titles.json("find") == {"Emma": "x", "Kim": "y"}
    with pytest.raises(ToolFailure, match="several records"):
        Talk(declare("find", "members", keyedBy="$record.loans")).ask("find")


def test_one_call_changes_related_records_or_nothing(library, declare):
    edits = [
        {"field": "$store.members[$record.member].fine", "action": "add", "value": 0.2, "ifPresent": True},
        {"field": "$store.members[$record.member].loans", "action": "subtract", "value": 1},
    ]
    talk = Talk(declare("delete", "loans", match=BY_KEY, edits=edits, returns="$store.members[$record.member]"))

    assert talk.ask("delete", id=3).is_error
    assert talk.toolbox.changes(talk.state) == []
    assert [talk.json("delete", id=1), talk.json("delete", id=2)] == [{"fine": 0.3, "loans": 0}, {"loans": 0}]
    assert talk.toolbox.read_state(talk.state, "/loans") == {"3": {"member": "gone"}}


def test_a_condition_may_test_another_record(library, declare):
    loans = "$store.members[$arguments.member].loans"
    limit = {"field": loans, "operator": "lessThan", "value": 2, "message": "Too many."}
    talk = Talk(declare("insert", "loans", conditions=[limit], edits=[{"field": loans, "action": "add", "value": 1}]))

    assert talk.json("insert", member="free") == {"member": "free"}
    for member in ("free", "nobody", "*", "$key", ["free"], None):
        assert talk.ask("insert", member=member).content == "Too many."


@given(st.lists(st.text("ab. $*", min_size=1)))
def test_a_path_reads_back_as_its_steps(steps):
    assert list(steps_of(path_text(*steps))) == steps


def test_a_result_past_the_limit_is_refused_to_the_model(editor, store, declare):
    editor.api.patch(f"stores/{store['id']}", {"document": {"orders": ["x" * 2**19] * 3}})

    assert "at most 1 MiB" in Talk(declare("find")).ask("find").content


def test_editing_or_deleting_a_store_changes_nothing_that_was_frozen(editor, store, cancel):
    frozen, path = cancel.freeze(), f"stores/{store['id']}"

    assert "no collection “orders”" in editor.api.patch(path, {"document": {"x": []}}, 400)["error"]["message"]
    editor.api.patch(path, {"displayName": "New", "document": {"orders": {}}})
    assert "uses this store" in editor.api.delete(path, 409)["error"]["message"]
    cancel.delete()
    editor.api.delete(path)

    assert Toolbox.load([frozen]).read_state({}, "", "Shop") == SHOP


@pytest.mark.parametrize(
    ("config", "told"),
    [
        ({"operation": "delete"}, "at least one match"),
        ({"operation": "update", "match": BY_KEY}, "at least one edit"),
        ({"operation": "find", "collection": "nothing"}, "no collection “nothing”"),
        ({"operation": "get", "match": BY_ZIP}, "no parameter “zip”"),
        ({"operation": "get", "match": [{"field": "$key", "value": "$argument.id"}]}, "not a reference"),
        ({"operation": "find", "match": [{"field": "a", "operator": "oneOf", "value": "x, y"}]}, "needs a list"),
        ({"operation": "find", "match": [{"field": "a[b", "value": 1}]}, "not a path"),
        ({"operation": "find", "returns": "$store.user[$key]"}, "has no “user”"),
        ({"operation": "find", "match": [{"field": "a[$arguments.zip]"}]}, "no parameter “zip”"),
        ({"operation": "find", "match": [{"field": "a[$argument.id]"}]}, "not a reference"),
        ({"operation": "insert", "collection": "orders.*.notes"}, "single collection"),
        ({"operation": "delete", "match": BY_KEY, "edits": [{"field": "a"}]}, "must start with"),
        ({"operation": "update", "match": BY_KEY, "edits": [{"field": "$store"}]}, "An edit's field"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(editor, store, config, told):
    with pytest.raises(Refused, match=told):
        make_tool(editor, {"type": "store", "store": "Shop", **config}, parameters={"properties": {"id": {}}})


@pytest.mark.parametrize(
    ("operator", "value", "passing", "failing"),
    [
        ("equals", 1, 1.0, True),
        ("notEquals", "a", "A", "a"),
        ("oneOf", ["a", 1], 1, True),
        ("contains", "AT", "hat", ["hat"]),
        ("contains", "hat", ["hat"], 5),
        ("lessThan", 5, 4, "4"),
        ("atMost", 5, 5, 6),
        ("greaterThan", "2026-01-01", "2026-02-01", None),
        ("atLeast", 1, 1, True),
        ("exists", None, 0, None),
        ("missing", None, None, ""),
    ],
)
def test_operators(operator, value, passing, failing):
    test = StoreTest(field="x", operator=operator, value=value)

    assert [test.holds(Scope({}, "k", {"x": found})) for found in (passing, failing)] == [True, False]


KEYS = st.sampled_from(["a", "b/", "~0", "-", "0"])
DOCUMENTS = st.dictionaries(
    KEYS, st.recursive(st.integers(0, 2) | st.booleans(), lambda part: st.dictionaries(KEYS, part))
)


@given(DOCUMENTS, st.lists(st.tuples(st.lists(KEYS, min_size=1, max_size=3), st.integers(0, 2) | st.just(MISSING))))
def test_writes_leave_the_original_alone_and_the_changes_account_for_them(document, writes):
    original, current = copy.deepcopy(document), document
    for path, value in writes:
        try:
            current = written(current, path, value)
        except LookupError:
            continue
        assert value_at(current, path) is value

    rebuilt = document
    for change in differences("", document, current):
        rebuilt = written(rebuilt, pointer_path(change.pointer), MISSING if change.after is None else change.after)
    assert canonical(document) == canonical(original) and canonical(rebuilt) == canonical(current)


def test_the_documented_examples_work_together(editor):
    page = (Path(__file__).parents[2] / "docs/stores.md").read_text()
    store, config, refund, item = map(json.loads, re.findall(r"```json(.*?)```", page, re.DOTALL))
    config |= {"storeId": editor.api.create("stores", store)["id"], "edits": [*config["edits"], refund]}
    talk = Talk(make_tool(editor, config))

    talk.ask(order_id="1042", reason="Too late")

    assert talk.toolbox.read_state(talk.state, item["check"]["path"]) == item["check"]["value"]
    assert talk.toolbox.read_state(talk.state, "/users/ada/credit") == 35
