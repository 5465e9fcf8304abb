"""Choosing a model for a run."""

from typing import Any
from urllib.parse import quote, unquote

from django import forms

from evalplatform.llm.forms import ModelSpecField
from evalplatform.llm.models import LanguageModel
from evalplatform.llm.targets import InferenceConfig
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject


def _posted_name(model: LanguageModel) -> str:
    return f"{quote(model.provider.model_type, safe='')}/{model.model_name}"


class RunModelField(ModelSpecField):
    """Posts a model's name and accepts any, or none, so that a refusal is the planner's own, as in the API."""

    def __init__(self, actor: Actor, label: str, blank: str, **options: Any) -> None:
        super().__init__(actor, label=label, required=False, **options)
        offered = self.widget.models = {_posted_name(model): model for model in self.models.values()}
        self.widget.widgets[0].choices = [("", blank), *((name, str(model)) for name, model in offered.items())]
        self.fields = [forms.CharField(required=False), *self.fields[1:]]

    def compress(self, data_list: list[Any]) -> JsonObject | None:  # type: ignore[override]
        if not (data_list and data_list[0]):
            return None
        name, level, temperature, tokens = data_list
        model_type, _, model_name = name.partition("/")
        config = InferenceConfig(
            reasoning_level=level or None, inference_temperature=temperature, max_new_tokens=tokens
        )
        return {
            "modelIdentifier": {"modelType": unquote(model_type), "modelName": model_name},
            "inferenceConfig": config,
        }
