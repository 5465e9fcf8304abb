"""From a model's name to everything needed to call it."""

import os
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from urllib.parse import urlsplit

from evalplatform.errors import Refused
from evalplatform.llm import outbound
from evalplatform.llm.models import LanguageModel
from evalplatform.llm.presets import PRESETS
from evalplatform.llm.prices import list_price
from evalplatform.llm.protocols import PROTOCOLS
from evalplatform.llm.providers import BaseUrl
from evalplatform.llm.targets import ModelSpec, Price, Target
from evalplatform.teams.access import Actor
from evalplatform.values import Name, Value

_SETTING_NAMES = {"reasoning_level": "reasoning level", "inference_temperature": "temperature"}
_COMMAND_LINE_PREFIXES = ("openai", "anthropic", "gemini")


# The command line sets this to supply models that no provider lists, wherever its run names one.
own_models: ContextVar[Callable[[ModelSpec, str], Target | None] | None] = ContextVar("own_models", default=None)


class _CommandLineModel(Value):
    model: Name
    base_url: BaseUrl


def resolve(actor: Actor, spec: ModelSpec, field: str = "") -> Target:
    if (own := own_models.get()) and (target := own(spec, field)):
        return target
    name = spec.model_identifier
    listed = actor.visible(LanguageModel).select_related("provider")
    model = listed.filter(provider__model_type=name.model_type, model_name=name.model_name).first()
    if model is None:
        raise Refused(f"No provider in this project lists the model {name.model_type} / {name.model_name}.", field)
    provider = model.provider
    protocol: Any = provider.protocol
    return Target(
        model_identifier=spec.model_identifier,
        inference_config=spec.inference_config,
        protocol=protocol,
        base_url=provider.base_url.rstrip("/"),
        api_model_name=model.sent_name,
        secret_id=provider.secret_id,
        supports_tools=model.supports_tools,
        can_play_user=model.can_play_user,
        stand_in=provider.stand_in,
        price=price_of(model),
    )


def price_of(model: LanguageModel) -> Price | None:
    return Price.model_validate(model.price) if model.price else list_price(model.provider.base_url, model.sent_name)


def dropped_settings(target: Target) -> list[str]:
    """A warning for each setting that will not be sent."""
    return [
        f"{target.label} cannot take the {_SETTING_NAMES[setting]} {value}, so it runs without that setting."
        for setting in PROTOCOLS[target.protocol].unsupported(target)
        if (value := getattr(target.inference_config, setting)) is not None
    ]


def command_line_target(name: str, base_url: str | None) -> tuple[Target, dict[int, str]]:
    """The model that the operator named as PREFIX/NAME, and its key from the environment."""
    prefix, _, model_name = name.partition("/")
    if prefix not in _COMMAND_LINE_PREFIXES or not model_name.strip():
        raise Refused(f"Name the model as openai/NAME, anthropic/NAME or gemini/NAME, not “{name}”.")
    preset, variable = PRESETS[prefix], f"{prefix.upper()}_API_KEY"
    given = _CommandLineModel.parse({"model": model_name, "baseUrl": base_url or preset.base_url})
    key = os.environ.get(variable, "").strip()
    if not (key or base_url):
        raise Refused(f"Set {variable} to use {name}.")
    if not (key.isascii() and key.isprintable()):
        raise Refused(f"{variable} must be one line of ASCII text.")
    if base_url:
        outbound.allow_private_host(urlsplit(given.base_url).hostname or "")
    secret_id = -1 - _COMMAND_LINE_PREFIXES.index(prefix)
    target = Target.parse(
        {
            "modelIdentifier": {"modelType": preset.model_type, "modelName": given.model},
            "protocol": "openai-chat" if base_url and prefix == "openai" else preset.protocol,
            "baseUrl": given.base_url,
            "price": list_price(given.base_url, given.model),
            "apiModelName": given.model,
            "secretId": secret_id if key else None,
        }
    )
    return target, {secret_id: key} if key else {}
