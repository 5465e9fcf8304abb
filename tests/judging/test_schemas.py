from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalplatform import limits, patterns
from evalplatform.patterns import Undecidable
from evalplatform.schemas import Schema

SLOW, BAIT = "^(a|aa)+$", "a" * 80 + "!"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(limits, "MATCH_SECONDS", 0.02)


@pytest.mark.parametrize(
    ("schema", "instance"),
    [
        ({"pattern": SLOW}, BAIT),
        ({"not": {"pattern": SLOW}}, BAIT),
        ({"propertyNames": {"pattern": SLOW}}, {BAIT: 1}),
        ({"patternProperties": {SLOW: {}}}, {BAIT: 1}),
        ({"additionalProperties": False, "patternProperties": {SLOW: {}}}, {BAIT: 1}),
        ({"items": {"$schema": DRAFT_7, "pattern": SLOW}}, [BAIT]),
        ({"$schema": DRAFT_7, "items": {"$ref": "#"}, "pattern": SLOW}, [BAIT]),
        ({"$ref": "#/0", "40": {}, **{str(n): {"allOf": [{"$ref": f"#/{n + 1}"}] * 2} for n in range(40)}}, 1),
    ],
)
def test_what_takes_too_long_neither_fits_nor_breaks_a_schema(impatient, schema, instance):
    with pytest.raises(Undecidable, match="too long"):
        Schema(schema).mismatch(instance)
    assert "could not be checked" in Schema(schema).first_problem(instance)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "#"}, "circular"),
        ({"$defs": {"a": {"anyOf": [{"$ref": "#/$defs/b"}]}, "b": {"$ref": "#/$defs/a"}}}, "circular"),
        ({"properties": {"a": {"$ref": "#/$defs/missing"}}}, "not in this schema"),
        ({"title": "x", "$ref": "#/title"}, "Not a valid"),
        ({"other": {"type": 3}, "$ref": "#/other"}, "Not a valid"),
        ({"properties": {"a": {"pattern": "["}}}, "regular expression"),
        ({"patternProperties": {"a": {}}, "unevaluatedProperties": False}, "additionalProperties"),
        ({"description": "x" * limits.SCHEMA_BYTES}, "1 MiB"),
    ],
)
def test_an_unusable_schema_is_refused_by_its_cause(schema, cause):
    with pytest.raises(ValueError, match=cause):
        Schema(schema)


def test_a_remote_reference_is_refused_and_never_fetched(serve):
    server = serve(lambda received: {"type": "string"})

    with pytest.raises(ValueError, match="never fetched"):
        Schema({"properties": {"a": {"$ref": f"{server.url}/a.json"}}})
    assert server.received == []


def test_a_recursive_schema_and_an_older_draft_apply():
    tree = Schema({"properties": {"children": {"items": {"$ref": "#"}}}, "required": ["name"]})
    pair = Schema({"$schema": DRAFT_7, "items": [{"$ref": "#/definitions/n"}], "definitions": {"n": {"minimum": 1}}})

    assert tree.mismatch({"name": 1, "children": [{"name": 2}]}) is None
    assert tree.mismatch({"name": 1, "children": [{}]}) == "$.children[0]: 'name' is a required property"
    assert (pair.mismatch([1, 0]), pair.mismatch([0])) == (None, "$[0]: 0 is less than the minimum of 1")


def test_the_replaced_keywords_keep_their_meaning():
    named = Schema({"properties": {"id": {}}, "patternProperties": {"^x": {"const": 1}}, "additionalProperties": False})
    unique = Schema({"uniqueItems": True})

    assert named.mismatch({"id": 1, "x1": 1}) is None
    assert "$.x1" in named.mismatch({"x1": 2})
    assert "'y' was unexpected" in named.mismatch({"x1": 1, "y": 1})
    assert unique.mismatch([1, True, *({"n": n} for n in range(20_000))]) is None
    assert unique.mismatch([{"a": 1, "b": 2}, {"b": 2, "a": 1.0}]).endswith("non-unique elements")


@pytest.mark.parametrize("pattern", ["a{999999999}", "((a{99}){99}){99}", "(?x)a{9 999 999}", "(" * 3000 + ")" * 3000])
def test_a_pattern_too_costly_to_compile_is_refused(pattern):
    with pytest.raises(ValueError, match="Not a usable regular expression"):
        patterns.compiled(pattern)


@given(st.lists(st.sampled_from([*"ab()[]{}|*+?^$\\,1<>=!P-:", "(?", "(?i)", "(?V1)", "\\p{L}"])).map("".join))
def test_any_text_is_refused_or_can_be_matched(pattern):
    with suppress(ValueError):
        patterns.compiled(pattern)
        assert patterns.search(pattern, "ab1") in (True, False)
