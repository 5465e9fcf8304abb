from django.db.models import QuerySet
from django_filters import CharFilter, FilterSet

from evalplatform.api.base import Resource, verb
from evalplatform.llm.models import Provider
from evalplatform.llm.probes import ConnectionCheck, check_connection, fetch_models
from evalplatform.llm.providers import ProviderBody, ProviderModel, models_of, save_provider
from evalplatform.llm.targets import Protocol
from evalplatform.values import Name, Value


class ProviderReply(Value):
    id: int
    model_type: str
    protocol: Protocol
    base_url: str
    has_api_key: bool
    stand_in: bool
    models: list[ProviderModel]


class ProviderFilters(FilterSet):
    modelType = CharFilter("model_type")
    protocol = CharFilter()


class Providers(Resource):
    """Servers that run models, each with the models that evaluations may use."""

    path = collection = "providers"
    model = Provider
    body = ProviderBody
    reply = ProviderReply
    filterset = ProviderFilters

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return queryset.select_related("secret").prefetch_related("language_models")

    def present(self, obj: Provider) -> ProviderReply:
        return ProviderReply(
            id=obj.pk,
            model_type=obj.model_type,
            protocol=obj.protocol,
            base_url=obj.base_url,
            has_api_key=obj.has_key,
            stand_in=obj.stand_in,
            models=models_of(obj),
        )

    def save(self, obj: Provider, body: ProviderBody) -> None:
        save_provider(self.actor, obj, body)


class ConnectionCheckRequest(Value):
    model_name: Name | None = None


class OfferedModels(Value):
    model_names: list[str]


@verb(Providers, "testConnection", body=ConnectionCheckRequest, reply=ConnectionCheck)
def connection(view: Providers, provider: Provider, body: ConnectionCheckRequest) -> ConnectionCheck:
    """Ask a model, by default the first, for a few tokens. A failure is a 200 whose `ok` is false."""
    return check_connection(view.actor, provider, body.model_name)


@verb(Providers, "fetchModels", reply=OfferedModels)
def offered_models(view: Providers, provider: Provider) -> OfferedModels:
    """List the models that the provider offers. To use one, add it to `models`."""
    return OfferedModels(model_names=fetch_models(provider))
