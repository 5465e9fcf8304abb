"""Columns that take any text on both databases."""

import json
import re
from typing import Any

from django import forms
from django.db import models

from evalplatform import jsontext, limits

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    """PostgreSQL refuses NUL, and neither database takes a lone surrogate."""
    return _UNSTORABLE.sub("\ufffd", text)


class _Storable(models.Field):
    def get_prep_value(self, value: Any) -> Any:
        value = super().get_prep_value(value)
        return storable(value) if isinstance(value, str) else value


class Line(_Storable, models.CharField):
    def __init__(self, *args: Any, max_length: int = limits.NAME_LENGTH, **kwargs: Any) -> None:
        super().__init__(*args, max_length=max_length, **kwargs)


class Text(_Storable, models.TextField):
    def formfield(self, **kwargs: Any) -> Any:
        return super().formfield(**{"form_class": TextFormField, **kwargs})


class JsonText(models.Field):
    """JSON in a text column, because jsonb reorders keys and refuses NUL."""

    def get_internal_type(self) -> str:
        return "TextField"

    def from_db_value(self, value: str | None, expression: Any, connection: Any) -> Any:
        return None if value is None else json.loads(value)

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else jsontext.dumps(value)

    def value_to_string(self, obj: models.Model) -> Any:
        return self.value_from_object(obj)

    def formfield(self, **kwargs: Any) -> Any:
        return super().formfield(**{"form_class": JsonFormField, **kwargs})


class TextFormField(forms.CharField):
    """Browsers send CRLF for each line break; undoing that lets an unchanged form store unchanged text."""

    widget = forms.Textarea

    def __init__(self, *, strip: bool = False, **kwargs: Any) -> None:
        super().__init__(strip=strip, **kwargs)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class JsonFormField(forms.CharField):
    widget = forms.Textarea(attrs={"rows": 5, "class": "code", "spellcheck": "false"})

    def to_python(self, value: Any) -> Any:
        if not (text := super().to_python(value)):
            return None
        try:
            return jsontext.loads(text)
        except ValueError as error:
            raise forms.ValidationError(f"Not valid JSON: {error}") from None

    def validate(self, value: Any) -> None:
        if value is None and self.required:
            raise forms.ValidationError(self.error_messages["required"], code="required")

    def bound_data(self, data: Any, initial: Any) -> Any:
        return _AsTyped(data or "")

    def prepare_value(self, value: Any) -> Any:
        return value if value is None or isinstance(value, _AsTyped) else jsontext.readable(value, indent=2)


class _AsTyped(str):
    """What the user typed, shown again as it is."""
