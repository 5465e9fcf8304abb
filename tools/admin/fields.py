"""Form fields for JSON values that ask a curator for as little JSON as they can."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django import forms
from django.forms import BaseFormSet

from evalplatform import jsontext
from evalplatform.fields import JsonFormField, TextFormField
from evalplatform.jsontext import canonical
from evalplatform.values import JsonObject
from tools.data import json_or_text

_JSON_STARTS = ("{", "[", '"')


class LooseField(TextFormField):
    """Plain text, or JSON where it reads as JSON. Blank cleans to None. Its initial value comes from `as_typed`."""

    widget: Any = forms.TextInput

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(strip=True, required=False, **kwargs)

    def clean(self, value: Any) -> Any:
        text = super().clean(value)
        if text.startswith(_JSON_STARTS):  # a slip in what was meant as JSON must not pass for text
            return JsonFormField().to_python(text)
        return json_or_text(text) if text else None


def as_typed(value: Any, *, lines: bool = False) -> str:
    """The text that a LooseField reads back as `value`."""
    if value is None:
        return ""
    reads_back = _is_plain(value, lines) and value == value.strip() and not value.startswith(_JSON_STARTS)
    return value if reads_back and json_or_text(value) == value else jsontext.readable(value)


def _is_plain(value: Any, lines: bool = False) -> bool:
    return isinstance(value, str) and bool(value) and (value.replace("\n", " ") if lines else value).isprintable()


class _Parameter(NamedTuple):
    field: str
    name: str
    schema: JsonObject

    @property
    def is_text(self) -> bool:
        types = [part.get("type") for part in self.schema.get("anyOf", [self.schema]) if isinstance(part, dict)]
        return [kind for kind in types if kind != "null"] in (["string"], [["string", "null"]])

    @property
    def options(self) -> list[Any] | None:
        return [True, False] if self.schema.get("type") == "boolean" else self.schema.get("enum")

    def typed(self, value: Any) -> str:
        return value if self.is_text else as_typed(value)

    def can_show(self, value: Any) -> bool:
        if self.options and canonical(value) not in map(canonical, self.options):
            return False
        return _is_plain(value) if self.is_text else value is not None


class ArgumentFields:
    """One field for each of a tool's parameters, or a JSON box if it declares none. A blank field is left out."""

    def __init__(self, schema: JsonObject) -> None:
        self.parameters = [
            _Parameter(f"argument_{index}", name, part if isinstance(part, dict) else {})
            for index, (name, part) in enumerate(schema.get("properties", {}).items())
        ]

    def fields(self, *, described: bool = False) -> dict[str, forms.Field]:
        if not self.parameters:
            return {
                "arguments": JsonFormField(label="Arguments, if any, as JSON", required=False, widget=forms.TextInput)
            }
        fields: dict[str, forms.Field] = {}
        for parameter in self.parameters:
            options: JsonObject = {"label": parameter.name}
            if described:
                options["help_text"] = parameter.schema.get("description", "")
            if parameter.options:
                typed = [parameter.typed(option) for option in parameter.options if option is not None]
                options["widget"] = forms.Select(choices=[("", ""), *zip(typed, typed, strict=True)])
            text = parameter.is_text
            fields[parameter.field] = (
                forms.CharField(required=False, strip=False, empty_value=None, **options)
                if text
                else LooseField(**options)
            )
        return fields

    def can_show(self, arguments: JsonObject) -> bool:
        by_name = {parameter.name: parameter for parameter in self.parameters}
        return not by_name or all(name in by_name and by_name[name].can_show(v) for name, v in arguments.items())

    def initial(self, arguments: JsonObject) -> JsonObject:
        given = {each.field: each.typed(arguments[each.name]) for each in self.parameters if each.name in arguments}
        return given if self.parameters else {"arguments": arguments or None}

    def read(self, cleaned: JsonObject) -> Any:
        if not self.parameters:
            return cleaned["arguments"] or {}
        return {each.name: cleaned[each.field] for each in self.parameters if cleaned[each.field] is not None}


class Rows(NamedTuple):
    """A formset with the words around it, for tools/rows.html."""

    formset: BaseFormSet
    title: str
    hint: str
    add: str

    def kept(self) -> Iterator[JsonObject]:
        return (form.cleaned_data for form in self.formset if form.cleaned_data and not form.cleaned_data["DELETE"])
