"""The admin's forms for a provider and its models. They only collect values: `save_provider` has the rules."""

from typing import Any

from django import forms

from evalplatform import limits
from evalplatform.admin.forms import ActorForm, Styled
from evalplatform.llm.models import Provider
from evalplatform.llm.providers import ProviderModel
from evalplatform.llm.targets import HIGHEST_RATE, Rates
from evalplatform.values import JsonObject


class ProviderForm(ActorForm):
    model_type = forms.CharField(
        label="Name", help_text="Scripts, evaluators and simulated tools refer to the provider by this name."
    )
    protocol = forms.ChoiceField(
        choices=Provider.Protocol.choices, help_text="Most servers other than the big three speak Chat Completions."
    )
    base_url = forms.CharField(label="Base URL", help_text="It usually ends with /v1.")
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput(attrs={"autocomplete": "new-password"}),
        help_text="Stored encrypted and never shown again. Leave it empty if the server needs none.",
    )
    remove_key = forms.BooleanField(label="Remove the stored key", required=False)

    def prepare_fields(self) -> None:
        if self.initial.get("has_key"):
            self.fields["api_key"].help_text = "A key is stored. Leave this empty to keep it, unless the URL changes."
        else:
            del self.fields["remove_key"]

    def body(self) -> JsonObject:
        data = self.cleaned_data
        key = data["api_key"] or ("" if data.get("remove_key") else None)
        return {
            "modelType": data["model_type"],
            "protocol": data["protocol"],
            "baseUrl": data["base_url"],
            "apiKey": key,
        }


def _rate(label: str) -> forms.FloatField:
    return forms.FloatField(label=label, required=False, min_value=0, max_value=HIGHEST_RATE)


class ModelRowForm(Styled, forms.Form):
    model_name = forms.CharField(label="Model name", max_length=limits.NAME_LENGTH)
    api_model_name = forms.CharField(label="Name at the provider", required=False, max_length=limits.NAME_LENGTH)
    supports_tools = forms.BooleanField(label="Can call tools", required=False, initial=True)
    can_play_user = forms.BooleanField(label="Can play the user", required=False, initial=True)
    input = _rate("Input")
    output = _rate("Output")
    cached_input = _rate("Cached input")
    cache_write = _rate("Cache write")

    def prepare_fields(self) -> None:
        self.fields["api_model_name"].widget.attrs["placeholder"] = "The same"

    def rate_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in Rates.model_fields]

    def has_rates(self) -> bool:
        return any(field.value() not in (None, "") for field in self.rate_fields())

    def clean(self) -> None:
        for name in ("input", "output"):
            if self.has_rates() and self.cleaned_data.get(name, 0) is None:
                self.add_error(name, "A model's own price needs both input and output.")

    def body(self) -> JsonObject:
        data = self.cleaned_data
        return {
            "modelName": data["model_name"],
            "apiModelName": data["api_model_name"] or None,
            "supportsTools": data["supports_tools"],
            "canPlayUser": data["can_play_user"],
            "price": None if data["input"] is None else {name: data[name] for name in Rates.model_fields},
        }


class ModelRows(forms.BaseFormSet):
    def bodies(self) -> list[JsonObject]:
        return [form.body() for form in self if form.cleaned_data and not form.cleaned_data["DELETE"]]


def model_rows(data: Any, models: list[ProviderModel]) -> Any:
    initial = [
        {
            **model.model_dump(by_alias=False),
            **(model.price.model_dump(by_alias=False) if model.price else {}),
            "api_model_name": "" if model.api_model_name == model.model_name else model.api_model_name,
        }
        for model in models
    ]
    rows = forms.formset_factory(ModelRowForm, formset=ModelRows, extra=0 if models else 1, can_delete=True)
    return rows(data, initial=initial, prefix="models")
