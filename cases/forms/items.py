"""A scoring item, with controls of its own for each kind of code check."""

from typing import Any

from django import forms

from cases.forms.parts import VALUE_HINT, PairsField, Part, rows_of, shown_value, text_area, typed_value
from evalplatform import limits
from evalplatform.fields import JsonFormField
from judging.items import ScoringItem

_KINDS: list[tuple[str, Any]] = [
    ("", "The judge decides"),
    (
        "Code checks the last reply",
        [
            ("contains", "Reply contains"),
            ("notContains", "Reply does not contain"),
            ("equals", "Reply is exactly"),
            ("regex", "Reply matches a pattern"),
            ("jsonSchema", "Reply is JSON that fits a schema"),
        ],
    ),
    (
        "Code checks the tools",
        [
            ("toolCalled", "A tool is called"),
            ("toolNotCalled", "A tool is not called"),
            ("toolOrder", "Tools are called in order"),
            ("maxToolCalls", "Tool calls stay within a limit"),
            ("state", "A store ends with a value"),
        ],
    ),
]
_ON_A_TOOL = {"value": "tool", "times": "times", "arguments": "arguments"}
# For each kind, the control behind each field of its check.
_CONTROLS = {
    "contains": {"value": "phrase"},
    "notContains": {"value": "phrase"},
    "equals": {"value": "phrase"},
    "regex": {"value": "pattern"},
    "jsonSchema": {"value": "schema"},
    "toolCalled": _ON_A_TOOL,
    "toolNotCalled": _ON_A_TOOL,
    "toolOrder": {"value": "order"},
    "maxToolCalls": {"value": "most"},
    "state": {"store": "store", "path": "path", "value": "expected"},
}
_CHECK_CONTROLS = list(dict.fromkeys(name for controls in _CONTROLS.values() for name in controls.values()))


def _suggesting(list_id: str) -> forms.TextInput:
    return forms.TextInput(attrs={"list": list_id, "autocomplete": "off"})


class ItemForm(Part):
    kind = forms.ChoiceField(label="Checked by", choices=_KINDS, required=False)
    text = text_area("What must be true")
    weight = forms.FloatField(label="Weight", initial=1, min_value=0, max_value=limits.ITEM_WEIGHT, required=False)
    veto = forms.BooleanField(label="Veto", required=False)

    phrase = text_area("Text")
    pattern = text_area("Pattern", help_text=r"A regular expression, such as order \d+")
    schema = JsonFormField(label="JSON Schema", required=False)
    tool = forms.CharField(label="Tool", required=False, widget=_suggesting("tool-names"))
    times = forms.IntegerField(label="Exact number of calls", min_value=0, required=False, help_text="Optional.")
    arguments = PairsField(
        label="With arguments",
        required=False,
        widget=forms.Textarea(attrs={"rows": 1, "class": "growing"}),
        help_text=f"Optional. One a line, as status = pending. {VALUE_HINT}",
    )
    order = text_area("Tools in order", 2, help_text="One name a line.")
    most = forms.IntegerField(label="Most tool calls", min_value=0, required=False)
    store = forms.CharField(
        label="Store", required=False, widget=_suggesting("store-names"), help_text="Needed if the tools use several."
    )
    path = forms.CharField(label="Place", required=False, strip=False, help_text="Such as /orders/1042/status")
    expected = text_area("Value at the end", help_text=VALUE_HINT)

    @staticmethod
    def initial_for(item: ScoringItem) -> dict[str, Any]:
        weight = int(item.weight) if item.weight == int(item.weight) else item.weight
        initial = {"text": item.text, "weight": weight, "veto": item.veto}
        if check := item.check:
            initial |= {name: getattr(check, field) for field, name in _CONTROLS[check.type].items()}
            initial["kind"] = check.type
            if check.type == "toolOrder":
                initial["order"] = "\n".join(check.value)
            if check.type == "state":
                initial["expected"] = shown_value(check.value)
        return initial

    def prepare_fields(self) -> None:
        if self.is_bound:
            # A control that is hidden for this kind cannot show an error, so it must not cause one.
            used = _CONTROLS.get(self.data.get(self.add_prefix("kind"), ""), {}).values()
            for name in set(_CHECK_CONTROLS) - set(used):
                self.fields[name].disabled = True

    def full_clean(self) -> None:
        super().full_clean()
        for name in _CHECK_CONTROLS:
            self.fields[name].disabled = False

    def check_controls(self) -> list[tuple[forms.BoundField, str]]:
        """Each control, with the kinds that show it."""
        return [
            (self[name], " ".join(kind for kind, controls in _CONTROLS.items() if name in controls.values()))
            for name in _CHECK_CONTROLS
        ]

    def build(self, data: dict[str, Any]) -> ScoringItem | None:
        kind = data["kind"]
        if not (kind or data["text"].strip() or data["veto"] or data["weight"] not in (None, 1)):
            return None
        controls = _CONTROLS.get(kind, {})
        data = data | {
            "order": data["order"].replace(",", " ").split(),
            "expected": typed_value(data["expected"]),
            "store": data["store"] or None,
        }
        check = {"type": kind, **{field: data[name] for field, name in controls.items()}} if kind else None
        weight = 1 if data["weight"] is None else data["weight"]
        with self.problems_beside({"": "text"} | {f"check.{field}": name for field, name in controls.items()}):
            return ScoringItem.parse({"text": data["text"], "weight": weight, "veto": data["veto"], "check": check})
        return None


ItemFormSet = rows_of(ItemForm)
