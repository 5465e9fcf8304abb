"""Checks a request body against the official SDK's request type. An unknown field is an error."""

import collections.abc
import json
import types
import typing
import warnings
from functools import cache

import typing_extensions as extensions


def check_request(protocol, body):
    if protocol == "gemini":
        return _check_gemini(body)
    if protocol == "anthropic":
        from anthropic.types.message_create_params import MessageCreateParamsNonStreaming as Request
    elif protocol == "openai-responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming as Request
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming as Request
    for name, value in body.items():
        assert _fits(value, _fields(Request)[0].get(name, typing.Never)), f"{name} does not fit: {value}"
    assert _fits(body, Request), "a required field is missing"
    return None


def _check_gemini(body):
    from google.genai import types as sdk
    from pydantic import TypeAdapter

    shapes = {
        "systemInstruction": sdk.Content,
        "contents": list[sdk.Content],
        "tools": list[sdk.Tool],
        "generationConfig": sdk.GenerationConfig,
    }
    assert "contents" in body
    for name, value in body.items():
        adapter = TypeAdapter(shapes[name])
        with warnings.catch_warnings(action="error"):  # the SDK only warns about an unknown enum value
            parsed = adapter.validate_json(json.dumps(value))
        assert adapter.dump_python(parsed, mode="json", by_alias=True, exclude_none=True) == value


@cache
def _fields(typed_dict):
    marked = extensions.get_type_hints(typed_dict, include_extras=True)
    required = {name for name, hint in marked.items() if extensions.get_origin(hint) is extensions.Required}
    return extensions.get_type_hints(typed_dict), required


def _fits(value, hint):
    origin, arguments = extensions.get_origin(hint), extensions.get_args(hint)
    if extensions.is_typeddict(hint):
        fields, required = _fields(hint)
        known = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return known and all(_fits(part, fields[name]) for name, part in value.items())
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, option) for option in arguments)
    if origin in (typing.Literal, extensions.Literal):
        return value in arguments
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(_fits(part, arguments[0]) for part in value)
    kind = origin or hint
    return isinstance(kind, type) and isinstance(value, (int, float) if kind is float else kind)
