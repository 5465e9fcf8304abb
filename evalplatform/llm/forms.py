"""Choosing a model in any form."""

from typing import Any, get_args

from django import forms
from django.template.loader import render_to_string
from django.utils.safestring import SafeString, mark_safe

from evalplatform.admin.forms import style
from evalplatform.llm.models import LanguageModel
from evalplatform.llm.targets import MAX_NEW_TOKENS, InferenceConfig, ModelSpec, ReasoningLevel
from evalplatform.teams.access import Actor

_LEVELS = [
    ("", "Default"),
    *((level, level.replace("xh", "extra h").capitalize()) for level in get_args(ReasoningLevel)),
]


class _ModelSpecWidget(forms.MultiWidget):
    use_fieldset = False

    def __init__(self, widgets: list[forms.Widget], models: dict[str, LanguageModel]) -> None:
        super().__init__(widgets)
        self.models = models

    def id_for_label(self, id_: str) -> str:
        return f"{id_}_0"

    def use_required_attribute(self, initial: Any) -> bool:
        return False  # the browser would insist on all four controls

    def decompress(self, value: ModelSpec | dict[str, Any] | None) -> list[Any]:
        if not value:
            return [None] * len(self.widgets)
        spec = ModelSpec.model_validate(value)
        chosen = next((pk for pk, model in self.models.items() if model.identifier == spec.model_identifier), None)
        config = spec.inference_config
        return [chosen, config.reasoning_level, config.inference_temperature, config.max_new_tokens]

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        values = value if isinstance(value, (list, tuple)) else self.decompress(value)
        attrs = attrs or {}
        field_id = attrs.get("id", f"id_{name}")
        model, level, temperature, tokens = (
            widget.render(f"{name}_{index}", values[index], {**attrs, "id": f"{field_id}_{index}"}, renderer)
            for index, widget in enumerate(self.widgets)
        )
        context = {"id": field_id, "model": model, "level": level, "temperature": temperature, "tokens": tokens}
        tuned = any(part not in (None, "") for part in values[2:])
        return mark_safe(render_to_string("llm/model_spec.html", {**context, "tuned": tuned, "empty": not self.models}))


class ModelSpecField(forms.MultiValueField):
    """Cleans to a ModelSpec, or None. Nothing is chosen unless `initial` names it, so a stand-in is never a default.

    Posts NAME_0 (a LanguageModel's id), NAME_1 (reasoning level), NAME_2 (temperature) and NAME_3 (output cap).
    """

    def __init__(
        self, actor: Actor, *, only: dict[str, Any] | None = None, required: bool = True, **kwargs: Any
    ) -> None:
        listed = actor.visible(LanguageModel).filter(**only or {}).select_related("provider")
        listed = listed.order_by("provider__stand_in", "provider__model_type", "model_name")
        self.models = {str(model.pk): model for model in listed}
        choices = [("", "Choose a model" if required else "None"), *((pk, str(m)) for pk, m in self.models.items())]
        unchosen = {"incomplete": "Choose a model.", "invalid_choice": "Choose one of the listed models."}
        fields = [
            forms.ChoiceField(choices=choices, required=required, error_messages=unchosen),
            forms.ChoiceField(choices=_LEVELS, required=False),
            forms.FloatField(min_value=0, max_value=2, required=False),
            forms.IntegerField(min_value=1, max_value=MAX_NEW_TOKENS, required=False),
        ]
        super().__init__(
            fields,
            widget=_ModelSpecWidget([style(field).widget for field in fields], self.models),
            required=required,
            require_all_fields=False,
            error_messages={"required": "Choose a model."},
            **kwargs,
        )

    def compress(self, data_list: list[Any]) -> ModelSpec | None:
        if not (data_list and data_list[0]):
            return None
        pk, level, temperature, tokens = data_list
        config = InferenceConfig(
            reasoning_level=level or None, inference_temperature=temperature, max_new_tokens=tokens
        )
        return ModelSpec(model_identifier=self.models[pk].identifier, inference_config=config)
