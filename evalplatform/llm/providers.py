"""Saving a provider and its models, for the admin and the API alike."""

from collections import Counter
from typing import Annotated, Any

from pydantic import AfterValidator, Field, model_validator

from evalplatform import limits
from evalplatform.errors import Conflict, Refused
from evalplatform.llm.models import LanguageModel, Provider
from evalplatform.llm.outbound import HttpUrl
from evalplatform.llm.presets import PRESETS
from evalplatform.llm.targets import Protocol, Rates
from evalplatform.teams.access import Actor
from evalplatform.teams.vault import keep_secret
from evalplatform.values import Name, Value

_ENDPOINTS = ("/chat/completions", "/responses", "/messages", ":generateContent")


def _base_url(url: str) -> str:
    if "?" in url or "#" in url:
        raise ValueError("A base URL has no ? or # part. The key goes in its own field.")
    url = url.rstrip("/")
    if endpoint := next((endpoint for endpoint in _ENDPOINTS if url.endswith(endpoint)), None):
        raise ValueError(f"A base URL ends before {endpoint}, usually with /v1.")
    return url


BaseUrl = Annotated[HttpUrl, AfterValidator(_base_url)]


class ProviderModel(Value):
    model_name: Name
    api_model_name: Name | None = Field(None, description="Sent to the provider. Defaults to modelName.")
    supports_tools: bool = True
    can_play_user: bool = True
    price: Rates | None = Field(None, description="Takes the place of the vendor's list price.")


class ProviderBody(Value):
    """A preset's name, such as OPENAI_API, fills in a missing protocol and base URL."""

    model_type: Name
    protocol: Protocol
    base_url: BaseUrl
    api_key: str | None = Field(None, max_length=10_000, description='Write-only. Leave out to keep it; "" removes it.')
    models: list[ProviderModel] = Field([], max_length=limits.MODELS_PER_PROVIDER)

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, data: Any) -> Any:
        for preset in PRESETS.values():
            if isinstance(data, dict) and data.get("modelType") == preset.model_type:
                return {"protocol": preset.protocol, "baseUrl": preset.base_url, **data}
        return data


def save_provider(actor: Actor, provider: Provider, body: ProviderBody) -> None:
    """Call it inside a transaction. `body.models` replaces the provider's models."""
    actor.require(Provider.write_role)
    if actor.visible(Provider).filter(model_type=body.model_type).exclude(pk=provider.pk).exists():
        raise Conflict(f"This project already has a provider named {body.model_type}.", "modelType")
    for name, times in Counter(model.model_name for model in body.models).items():
        if times > 1:
            raise Refused(f"The model {name} is listed twice.", "models")
    provider.secret = keep_secret(actor.project, provider.secret, body.base_url, body.api_key, "apiKey")
    provider.stand_in &= provider.base_url == body.base_url
    provider.project = actor.project
    provider.model_type, provider.protocol, provider.base_url = body.model_type, body.protocol, body.base_url
    provider.save()
    provider.language_models.exclude(model_name__in=[model.model_name for model in body.models]).delete()
    LanguageModel.objects.bulk_create(
        [_row(provider, model) for model in body.models],
        update_conflicts=True,
        unique_fields=["provider", "model_name"],
        update_fields=["api_model_name", "supports_tools", "can_play_user", "price"],
    )


def models_of(provider: Provider) -> list[ProviderModel]:
    return [
        ProviderModel(
            model_name=row.model_name,
            api_model_name=row.sent_name,
            supports_tools=row.supports_tools,
            can_play_user=row.can_play_user,
            price=row.price,
        )
        for row in sorted(provider.language_models.all(), key=lambda row: row.pk)
    ]


def _row(provider: Provider, model: ProviderModel) -> LanguageModel:
    return LanguageModel(
        provider=provider,
        model_name=model.model_name,
        api_model_name="" if model.api_model_name in (None, model.model_name) else model.api_model_name,
        supports_tools=model.supports_tools,
        can_play_user=model.can_play_user,
        price=model.price and model.price.stored(),
    )
