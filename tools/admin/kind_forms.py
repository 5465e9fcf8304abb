"""A form for each kind of implementation but the store. They only gather a config: the rules are in `tools.kinds`."""

from collections.abc import Iterator
from typing import Any

from django import forms
from pydantic.alias_generators import to_camel

from evalplatform import limits
from evalplatform.admin.forms import ActorForm, Styled
from evalplatform.fields import JsonFormField, TextFormField
from evalplatform.llm.forms import ModelSpecField
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject
from tools.admin.fields import ArgumentFields, LooseField, Rows, as_typed
from tools.kinds import KINDS
from tools.library import ImplementationBody
from tools.models import ToolImplementation

_MOST_CELLS = 1500  # past this, a table is slow to show and has more fields than a request may carry


def lines(count: int) -> forms.Textarea:
    return forms.Textarea(attrs={"rows": count})


class KindForm(ActorForm):
    """A field that is named as one of the config's is filled from it and saved to it."""

    display_name = forms.CharField(label="Name", max_length=limits.NAME_LENGTH)

    def __init__(self, actor: Actor, implementation: ToolImplementation, data: Any = None) -> None:
        self.implementation = implementation
        self.saved: Any = implementation.config if implementation.pk else None
        self.rows: dict[str, Rows] = {}
        name = implementation.display_name or KINDS[implementation.kind].label
        super().__init__(actor, data, initial={"display_name": name, **dict(self.saved or {})})

    def add_rows(
        self, name: str, form: type[forms.Form], initial: list[JsonObject], *words: str, extra: int = 0
    ) -> None:
        formset = forms.formset_factory(form, extra=0 if self.saved else extra, can_delete=True)
        self.rows[name] = Rows(formset(self.data if self.is_bound else None, prefix=name, initial=initial), *words)

    def parts(self) -> Iterator[JsonObject]:
        """The fields and tables in the order of the page."""
        for name in self.field_order or self.fields:
            if name in self.rows:
                yield {"name": name, "rows": self.rows[name]}
            elif name in self.fields:
                yield {"name": name, "field": self[name]}

    def is_valid(self) -> bool:
        return super().is_valid() and all(rows.formset.is_valid() for rows in self.used_rows().values())

    def used_rows(self) -> dict[str, Rows]:
        return self.rows

    def config(self) -> JsonObject:
        known = KINDS[self.implementation.kind].config.model_fields
        return {to_camel(name): value for name, value in self.cleaned_data.items() if name in known}

    def body(self) -> ImplementationBody:
        config = {"type": self.implementation.kind, **self.config()}
        return ImplementationBody.parse({"displayName": self.cleaned_data["display_name"], "config": config})

    def error_fields(self) -> dict[str, str]:
        return {f"config.{to_camel(name)}": name for name in self.fields}


class LookupForm(KindForm):
    default = LooseField(
        label="Answer when no row matches",
        help_text="Leave it blank to give the model an error instead.",
        widget=lines(2),
    )
    field_order = ["display_name", "rows", "default"]

    def prepare_fields(self) -> None:
        self.initial["default"] = as_typed(self.initial.get("default"), lines=True)
        self.arguments = ArgumentFields(self.implementation.tool.parameters)
        rows = self.saved.rows if self.saved else []
        cells = {**self.arguments.fields(), "output": LooseField(label="Answer", widget=lines(2))}
        if len(rows) * (len(cells) + 1) > _MOST_CELLS or not all(self.arguments.can_show(row.input) for row in rows):
            hint = "These rows are too many for a table, or do not fit the tool's parameters."
            self.fields["rows"] = JsonFormField(help_text=hint)
            self.initial["rows"] = [row.model_dump() for row in rows]
            return
        initial = [{**self.arguments.initial(row.input), "output": as_typed(row.output, lines=True)} for row in rows]
        hint = "A call gets the answer of the row with exactly its arguments. An answer is text or JSON."
        self.add_rows("rows", type("Row", (Styled, forms.Form), cells), initial, "Rows", hint, "Add row", extra=1)

    def config(self) -> JsonObject:
        if "rows" not in self.rows:
            return super().config()
        rows = [{"input": self.arguments.read(row), "output": row["output"]} for row in self.rows["rows"].kept()]
        return super().config() | {"rows": rows}


class SimulatedForm(KindForm):
    persona = TextFormField(
        label="How the tool behaves",
        help_text="What it knows and what its answers look like.",
        required=False,
        widget=lines(5),
    )
    output_schema = JsonFormField(
        label="JSON Schema of its answers", help_text="Optional. Every answer must fit it.", required=False
    )
    field_order = ["display_name", "model", "persona", "output_schema"]

    def prepare_fields(self) -> None:
        self.fields["model"] = ModelSpecField(self.actor, label="Model that plays the tool")


class InteractiveForm(KindForm):
    instructions = TextFormField(
        help_text="Optional. How the simulated user should answer, such as “Reply with yes or no”.",
        required=False,
        widget=lines(4),
    )


class TokenFields(forms.Form):
    token = forms.CharField(required=False, widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}))
    header_name = forms.CharField(
        label="Header for the token", help_text="Leave it blank for “Authorization: Bearer”.", required=False
    )

    def auth(self) -> JsonObject:
        return {"token": self.cleaned_data["token"] or None, "headerName": self.cleaned_data["header_name"] or None}


TOKEN_ERRORS = {"auth.token": "token", "auth.headerName": "header_name"}


class _LiveForm(KindForm, TokenFields):
    forget_token = forms.BooleanField(label="Remove the saved token", required=False)
    timeout_seconds = forms.FloatField(label="Timeout in seconds", initial=60)
    idempotent = forms.BooleanField(
        label="Safe to repeat (idempotent)",
        help_text="A call is then sent again after a timeout or a server error. Not for tools that change anything.",
        required=False,
    )
    field_order = [
        *("display_name", "endpoint_url", "server_url", "remote_name"),
        *("token", "forget_token", "header_name", "timeout_seconds", "idempotent"),
    ]

    def prepare_fields(self) -> None:
        self.has_token = bool(self.implementation.secret_id)
        if self.saved:
            self.initial["timeout_seconds"] = self.saved.model_dump()["timeoutSeconds"]
        if self.has_token:
            self.fields["token"].help_text = (
                "A token is saved. Leave this blank to keep it, unless the URL changes."
                if self.implementation.secret and self.implementation.secret.ciphertext
                else "The saved token was blanked when the server's secret key was reset. Type it again."
            )
            self.initial["header_name"] = self.saved.auth.header_name
        else:
            self.fields["token"].help_text = "Optional. It is stored encrypted and never shown again."
            del self.fields["forget_token"]

    def config(self) -> JsonObject:
        data = self.cleaned_data
        sends_token = data["token"] or (self.has_token and not data["forget_token"])
        return super().config() | {"auth": self.auth() if sends_token else None}

    def error_fields(self) -> dict[str, str]:
        return super().error_fields() | {f"config.{path}": name for path, name in TOKEN_ERRORS.items()}


class EndpointForm(_LiveForm):
    endpoint_url = forms.CharField(label="URL", help_text="Each call is a POST with the arguments as its JSON body.")


class McpForm(_LiveForm):
    server_url = forms.CharField(label="Server URL", help_text="Its streamable HTTP address, often ending in /mcp.")
    remote_name = forms.CharField(
        label="Name on the server", help_text="Only if it differs from this tool's.", required=False, empty_value=None
    )
