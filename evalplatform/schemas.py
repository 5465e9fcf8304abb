"""Users' JSON Schemas: checked when saved, applied without fetching anything or stalling on a pattern."""

import json
import time
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, lru_cache
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any

from pydantic import AfterValidator
lazy import jsonschema
lazy import referencing
lazy import referencing.jsonschema
lazy from jsonschema.exceptions import best_match
lazy from referencing.exceptions import Unresolvable

from evalplatform import jsontext, limits, patterns
from evalplatform.patterns import Undecidable
from evalplatform.values import JsonObject

_PROBLEM_LENGTH = 500
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_deadline: ContextVar[float] = ContextVar("deadline")


class Schema:
    def __init__(self, schema: JsonObject) -> None:
        """Raises ValueError, naming what is wrong with the schema."""
        self._validator = _validator(jsontext.dumps(schema))

    def mismatch(self, instance: Any) -> str | None:
        """How the instance breaks the schema, if it does. Raises Undecidable."""
        _deadline.set(time.thread_time() + limits.MATCH_SECONDS)
        try:
            error = best_match(self._validator.iter_errors(instance))
        except RecursionError, OverflowError:
            raise Undecidable("the value is too deep or too large for the schema") from None
        if error is None:
            return None
        # The message quotes the value, which can be long, before it says what is wrong with it.
        problem, half = f"{error.json_path}: {error.message}", _PROBLEM_LENGTH // 2
        return problem if len(problem) <= _PROBLEM_LENGTH else f"{problem[:half]}…{problem[-half:]}"

    def first_problem(self, instance: Any) -> str | None:
        """For guarding input, where what cannot be checked is not let through."""
        try:
            return self.mismatch(instance)
        except Undecidable as error:
            return f"It could not be checked: {error}"


def checked(schema: JsonObject) -> JsonObject:
    Schema(schema)
    return schema


JsonSchema = Annotated[JsonObject, AfterValidator(checked)]


@lru_cache(maxsize=512)
def _validator(text: str) -> Any:
    if len(text) > limits.SCHEMA_BYTES:
        raise ValueError(f"A JSON Schema may be at most {limits.SCHEMA_BYTES // limits.MEBIBYTE} MiB.")
    schema = json.loads(text)
    draft: Any = jsonschema.Draft202012Validator
    if isinstance(schema.get("$schema"), str):
        draft = jsonschema.validators.validator_for(schema, default=draft)
    if draft is jsonschema.Draft3Validator:
        raise ValueError("JSON Schema draft 3 is not supported. Use draft 4 or later.")
    parts = _parts(schema, draft)
    for part in parts:
        part.pop("$schema", None)  # jsonschema would switch to that draft's own validator, which has no time limit
        for pattern in [part.get("pattern", ""), *part.get("patternProperties", ())]:
            patterns.compiled(pattern)
    # jsonschema matches the patterns itself to find out which properties were evaluated.
    if {"unevaluatedProperties", "patternProperties"} <= {keyword for part in parts for keyword in part}:
        raise ValueError("unevaluatedProperties cannot be used with patternProperties. Use additionalProperties.")
    return _time_limited(draft)(schema, registry=referencing.Registry())


def _parts(schema: JsonObject, draft: Any) -> list[JsonObject]:
    """Every subschema that validation can reach, once each is known to be valid and its references sound."""
    _check_syntax(schema, draft)
    dialect = referencing.jsonschema.specification_with(draft.META_SCHEMA["$schema"])
    parts: dict[int, JsonObject] = {}
    same_value: dict[int, list[int]] = {}
    inner = [(schema, referencing.Registry().resolver_with_root(dialect.create_resource(schema)))]
    referred: list[Any] = []
    while inner or referred:
        is_inner = bool(inner)
        part, resolver = (inner or referred).pop()
        if isinstance(part, bool) or id(part) in parts:
            continue
        if not is_inner:
            _check_syntax(part, draft)  # it lies outside the keywords that the first check went through
        parts[id(part)] = part
        targets = [_resolve(resolver, part[keyword]) for keyword in _REFERENCES if keyword in part]
        referred += [(target.contents, target.resolver) for target in targets]
        in_place = list(_applied_in_place(part, draft))
        same_value[id(part)] = [*(id(target.contents) for target in targets), *map(id, in_place)]
        for child in [*dialect.subresources_of(part), *in_place]:
            if isinstance(child, dict):
                inner.append((child, resolver.in_subresource(dialect.create_resource(child))))
    try:
        TopologicalSorter(same_value).prepare()
    except CycleError:
        raise ValueError("The schema has a circular $ref, which leads back to itself for the same value.") from None
    return list(parts.values())


def _check_syntax(schema: Any, draft: Any) -> None:
    try:
        draft.check_schema(schema, format_checker=None)
    except jsonschema.SchemaError as error:
        raise ValueError(f"Not a valid JSON Schema: {error.json_path}: {error.message[:_PROBLEM_LENGTH]}") from None
    except RecursionError:
        raise ValueError("The schema is nested too deeply.") from None


def _resolve(resolver: Any, reference: Any) -> Any:
    try:
        return resolver.lookup(reference)
    except Unresolvable, ValueError, TypeError, AttributeError:
        raise ValueError(f"The $ref {reference} is not in this schema. Other documents are never fetched.") from None


def _applied_in_place(part: JsonObject, draft: Any) -> Iterator[Any]:
    """The subschemas that look at the same value as `part` does, rather than at something inside it."""
    for keyword in part.keys() & draft.VALIDATORS.keys():
        if keyword in ("allOf", "anyOf", "oneOf"):
            yield from part[keyword]
        elif keyword in ("dependentSchemas", "dependencies"):
            yield from part[keyword].values()
        elif keyword == "not":
            yield part[keyword]
        elif keyword == "if":
            yield from (part[branch] for branch in ("if", "then", "else") if branch in part)


def _seconds_left() -> float:
    if (left := _deadline.get() - time.thread_time()) <= 0:
        raise Undecidable("the schema takes too long to apply")
    return left


@cache
def _time_limited(draft: Any) -> Any:
    """The draft's validator, with the keywords that could stall replaced and a deadline on all of them."""

    def matches(pattern: str, text: str) -> bool:
        return patterns.search(pattern, text, _seconds_left())

    def pattern(validator: Any, expected: str, instance: Any, schema: JsonObject) -> Iterator[Any]:
        if isinstance(instance, str) and not matches(expected, instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {expected!r}")

    def pattern_properties(validator: Any, by_pattern: JsonObject, instance: Any, schema: JsonObject) -> Iterator[Any]:
        for name in instance if isinstance(instance, dict) else ():
            for expected, subschema in by_pattern.items():
                if matches(expected, name):
                    yield from validator.descend(instance[name], subschema, path=name, schema_path=expected)

    def additional_properties(validator: Any, allowed: Any, instance: Any, schema: JsonObject) -> Iterator[Any]:
        if isinstance(instance, dict) and "patternProperties" in schema:
            matched = [name for name in instance if any(matches(each, name) for each in schema["patternProperties"])]
            schema = {"properties": dict.fromkeys([*schema.get("properties", ()), *matched])}
        return draft.VALIDATORS["additionalProperties"](validator, allowed, instance, schema)

    def unique_items(validator: Any, wanted: bool, instance: Any, schema: JsonObject) -> Iterator[Any]:
        # jsonschema compares every pair of objects.
        if wanted and isinstance(instance, list) and len(set(map(jsontext.canonical, instance))) < len(instance):
            yield jsonschema.ValidationError(f"{instance!r} has non-unique elements")

    def timed(apply: Any) -> Any:
        def keyword(*arguments: Any) -> Any:
            _seconds_left()
            return apply(*arguments)

        return keyword

    keywords = {
        **draft.VALIDATORS,
        "pattern": pattern,
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
        "uniqueItems": unique_items,
    }
    return jsonschema.validators.extend(draft, {name: timed(apply) for name, apply in keywords.items()})
