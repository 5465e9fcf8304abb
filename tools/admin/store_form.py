"""The form of a store implementation."""

from collections.abc import Iterator
from typing import Any

from django import forms
from pydantic.alias_generators import to_camel

from evalplatform.admin.forms import Styled
from evalplatform.values import JsonObject
from tools.admin.fields import LooseField, Rows, as_typed
from tools.admin.kind_forms import KindForm
from tools.models import Store
from tools.stores.rules import TESTS

_OPERATIONS = [
    ("get", "Get one record"),
    ("find", "Find all matching records"),
    ("update", "Update one record"),
    ("insert", "Insert a record"),
    ("delete", "Delete one record"),
]
_ACTIONS = [
    ("set", "set to"),
    ("add", "increase by"),
    ("subtract", "decrease by"),
    ("append", "append"),
    ("remove", "remove"),
]
# The parts of the form that only some operations use. For the others they are hidden, and not saved.
_USED_BY = {
    "match": "get find update delete",
    "edits": "update insert delete",
    "keyed_by": "find",
    "new_key": "insert",
    "not_found_message": "get update delete",
}
_TEMPLATES = ("new_key", "returns", "keyed_by")


def _suggesting(datalist: str) -> forms.TextInput:
    return forms.TextInput(attrs={"list": datalist, "autocomplete": "off"})


class _TestForm(Styled, forms.Form):
    field = forms.CharField(widget=_suggesting("store-fields"))
    operator = forms.ChoiceField(
        label="Test", choices=[(name, label) for name, (label, _) in TESTS.items()], initial="equals"
    )
    value = LooseField(widget=_suggesting("store-values"))


class _ConditionForm(_TestForm):
    message = forms.CharField(label="Otherwise refuse with")


class _EditForm(Styled, forms.Form):
    field = forms.CharField(widget=_suggesting("store-fields"))
    action = forms.ChoiceField(label="Change", choices=_ACTIONS, initial="set")
    value = LooseField(widget=_suggesting("store-values"))
    if_present = forms.BooleanField(label="Only if it exists", required=False)


class StoreToolForm(KindForm):
    source = forms.ChoiceField(label="Records")
    operation = forms.ChoiceField(choices=_OPERATIONS)
    new_key = LooseField(
        label="Key of the new record", help_text="Leave it blank to number it.", widget=_suggesting("store-values")
    )
    returns = LooseField(
        label="Answer with",
        help_text='Leave it blank for the whole record. Or, for example, $key or {"status": "$record.status"}.',
        widget=_suggesting("store-values"),
    )
    keyed_by = LooseField(
        label="Name each answer by",
        help_text="Leave it blank for a list. With $key or $record.name, the answer is one object.",
        widget=_suggesting("store-values"),
    )
    not_found_message = forms.CharField(label="Message when no record matches", initial="Not found.", required=False)
    field_order = [
        *("display_name", "source", "operation", "match", "not_found_message"),
        *("conditions", "edits", "new_key", "returns", "keyed_by"),
    ]

    def prepare_fields(self) -> None:
        self.stores = list(self.actor.visible(Store).order_by("display_name"))
        source: Any = self.fields["source"]
        source.choices = [choice for store in self.stores for choice in self._sources(store)]
        if self.saved:
            self.initial["source"] = f"{self.saved.store_id}:{self.saved.collection}"
            self.initial.update({name: as_typed(getattr(self.saved, name)) for name in _TEMPLATES})
        hint = "A value is text, JSON, or an argument such as $arguments.order_id. The field $key is the record's key."
        self._add("match", _TestForm, "Which records", hint, "Add match", extra=1)
        hint = "If one of these does not hold, nothing changes and the model reads your message."
        self._add("conditions", _ConditionForm, "Only if", hint, "Add condition")
        hint = (
            "Write a nested field as address.city, and another record's as $store.users[$record.user_id].credit. "
            "An insert without changes stores the arguments."
        )
        self._add("edits", _EditForm, "Changes", hint, "Add change")

    def _sources(self, store: Store) -> list[tuple[str, str]]:
        current = [self.saved.collection] if self.saved and self.saved.store_id == store.pk else []
        names = dict.fromkeys([*(collection["name"] for collection in store.collections), *current, ""])
        return [(f"{store.pk}:{name}", f"{store}: {name or 'the whole document'}") for name in names]

    def _add(self, name: str, form: type[forms.Form], *words: str, extra: int = 0) -> None:
        initial = [
            row.model_dump(by_alias=False) | {"value": as_typed(row.value)} for row in getattr(self.saved, name, [])
        ]
        self.add_rows(name, form, initial, *words, extra=extra)

    def parts(self) -> Iterator[JsonObject]:
        return (part | {"operations": _USED_BY.get(part["name"])} for part in super().parts())

    def _uses(self, name: str) -> bool:
        return name not in _USED_BY or self.cleaned_data["operation"] in _USED_BY[name].split()

    def used_rows(self) -> dict[str, Rows]:
        return {name: rows for name, rows in self.rows.items() if self._uses(name)}

    def suggestions(self) -> dict[str, list[str]]:
        fields = dict.fromkeys(name for store in self.stores for each in store.collections for name in each["fields"])
        arguments = [f"$arguments.{name}" for name in self.implementation.tool.parameters.get("properties", ())]
        return {
            "store-fields": ["$key", *fields, *arguments],
            "store-values": [*arguments, "$key", *(f"$record.{name}" for name in fields)],
        }

    def config(self) -> JsonObject:
        data = self.cleaned_data
        store_id, _, collection = data["source"].partition(":")
        config = {"storeId": int(store_id), "collection": collection, "operation": data["operation"]}
        config |= {to_camel(name): data[name] for name in _TEMPLATES if self._uses(name)}
        if data["not_found_message"]:
            config["notFoundMessage"] = data["not_found_message"]
        for name, rows in self.used_rows().items():
            config[name] = [{key: row[key] for key in row if key != "DELETE"} for row in rows.kept()]
        return config

    def error_fields(self) -> dict[str, str]:
        return super().error_fields() | {"config.storeId": "source", "config.collection": "source"}
