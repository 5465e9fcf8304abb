"""Controls that the forms of a case share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django import forms

from cases import tagging
from evalplatform import jsontext, limits
from evalplatform.admin.forms import Styled
from evalplatform.errors import Refused
from evalplatform.fields import TextFormField, storable

VALUE_HINT = 'Put digits that are text in quotes: "1042".'

_PAIR = re.compile(r'\s*("(?:[^"\\]|\\.)*"|[^=]+?)\s*=(.*)')


def text_area(label: str, rows: int = 1, **options: Any) -> TextFormField:
    widget = forms.Textarea(attrs={"rows": rows, "class": "growing"})
    return TextFormField(label=label, widget=widget, **{"required": False} | options)


def typed_value(text: str) -> Any:
    """Text, unless it is exactly how JSON writes a number, a list, an object, quoted text, true, false or null."""
    with suppress(ValueError):
        value = jsontext.loads(text)
        if isinstance(value, (dict, list, str)) or jsontext.readable(value) == text.strip():
            return value
    return text


def shown_value(value: Any) -> str:
    """What `typed_value` reads back as the same value."""
    return value if isinstance(value, str) and typed_value(value) == value else jsontext.readable(value)


class PairsField(TextFormField):
    """An object, as one "name = value" a line."""

    def to_python(self, value: Any) -> Any:
        pairs = {}
        for line in filter(str.strip, super().to_python(value).split("\n")):
            if not (match := _PAIR.fullmatch(line)):
                raise forms.ValidationError(f"Write “{line[:40]}” as name = value.")
            name = typed_value(match[1]) if match[1].startswith('"') else match[1]
            pairs[name] = typed_value(match[2].strip())
        return pairs or None

    def prepare_value(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return "\n".join(
            f"{name if name.isidentifier() else jsontext.readable(name)} = {jsontext.readable(entry)}"
            for name, entry in value.items()
        )


class TagsField(forms.CharField):
    widget = forms.TextInput(attrs={"list": "tag-names", "autocomplete": "off", "data-tags": ""})

    def to_python(self, value: Any) -> Any:
        typed = tagging.split_names(super().to_python(value) or "")
        names = [name.strip(" ") for name in typed if name.strip()]
        if len(names) > limits.TAGS_PER_CASE:
            raise forms.ValidationError(f"A case may have at most {limits.TAGS_PER_CASE} tags.")
        if any(len(name) > limits.NAME_LENGTH for name in names):
            raise forms.ValidationError(f"A tag may have at most {limits.NAME_LENGTH} characters.")
        return names

    def prepare_value(self, value: Any) -> Any:
        return tagging.join_names(value) if isinstance(value, list) else value


class Part(Styled, forms.Form):
    """A form, or one row of a formset, that stands for a value."""

    value: Any = None  # stays None for a row left blank

    def clean(self) -> None:
        # A browser changes carriage returns and NUL even in text that nobody touched.
        for name, typed in self.cleaned_data.items():
            initial = self.initial.get(name)
            if isinstance(initial, str) and typed == re.sub("\r\n?", "\n", storable(initial)):
                self.cleaned_data[name] = initial
        if not self.errors:
            self.value = self.build(self.cleaned_data)

    def build(self, data: dict[str, Any]) -> Any:
        raise NotImplementedError

    @contextmanager
    def problems_beside(self, fields: dict[str, str]) -> Iterator[None]:
        """`fields` maps the API's names to the form's."""
        try:
            yield
        except Refused as refusal:
            for problem in refusal.problems:
                self.add_error(fields.get(problem.field), problem.message)


class Rows(forms.BaseFormSet):
    def add_fields(self, form: forms.BaseForm, index: int | None) -> None:
        form.fields["DELETE"] = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def values(self) -> list[Any]:
        """Call after `is_valid`."""
        return [form.value for form in self.forms if form.value is not None and not form.cleaned_data.get("DELETE")]


def rows_of(form: type[Part], base: type[Rows] = Rows) -> Any:
    return forms.formset_factory(form, base, extra=0, can_delete=True)
