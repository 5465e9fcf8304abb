from django.contrib import admin
from django.db import transaction
from django.db.models import Count, QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.html import format_html

from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from evalplatform.errors import Refused
from evalplatform.llm.catalog import price_of
from evalplatform.llm.models import Provider
from evalplatform.llm.presets import PRESETS
from evalplatform.llm.probes import ConnectionCheck, check_connection, fetch_models
from evalplatform.llm.provider_forms import ProviderForm, model_rows
from evalplatform.llm.providers import ProviderBody, models_of, save_provider

_FORM_FIELDS = {"modelType": "model_type", "baseUrl": "base_url", "apiKey": "api_key"}


@admin.register(Provider, site=site)
class ProviderAdmin(ProjectAdmin):
    empty_hint = "A provider is where models are called, with its address and key."
    list_display = ["name", "protocol", "base_url", "model_count"]
    ordering = ["model_type"]

    def get_queryset(self, request: AdminRequest) -> QuerySet:
        return super().get_queryset(request).annotate(model_count=Count("language_models"))

    @admin.display(ordering="model_type")
    def name(self, provider: Provider) -> str:
        label = '{} <span class="badge warn">Stand-in</span>' if provider.stand_in else "{}"
        return format_html(label, provider.model_type)

    @admin.display(description="models", ordering="model_count")
    def model_count(self, provider: Provider) -> int:
        return provider.model_count  # type: ignore[attr-defined]


@page(Provider, "change")
def overview(request: AdminRequest, provider: Provider) -> HttpResponse:
    return _overview(request, provider, None)


def _overview(request: AdminRequest, provider: Provider, check: ConnectionCheck | None) -> HttpResponse:
    models = [(model, price_of(model)) for model in provider.language_models.order_by("pk")]
    return show(request, "llm/provider.html", provider.model_type, provider=provider, models=models, check=check)


@page(Provider, "add", detail=False, write=True, methods=["GET", "POST"])
def add(request: AdminRequest) -> HttpResponse:
    preset = PRESETS.get(request.GET.get("preset", ""))
    initial = preset._asdict() if preset else {}
    return _form_page(request, Provider(), "Add provider", initial, presets=PRESETS, preset=preset)


@page(Provider, "edit", write=True, methods=["GET", "POST"])
def edit(request: AdminRequest, provider: Provider) -> HttpResponse:
    initial = {name: getattr(provider, name) for name in ("model_type", "protocol", "base_url")}
    return _form_page(request, provider, f"Edit {provider}", {**initial, "has_key": provider.has_key})


def _form_page(request: AdminRequest, provider: Provider, title: str, initial: dict, **context: object) -> HttpResponse:
    data, is_new = request.POST if request.method == "POST" else None, provider.pk is None
    form = ProviderForm(request.actor, data, initial=initial)
    rows = model_rows(data, [] if is_new else models_of(provider))
    if form.is_valid() and rows.is_valid():
        with refusals_shown_on(form, _FORM_FIELDS):
            save_provider(request.actor, provider, ProviderBody.parse({**form.body(), "models": rows.bodies()}))
            request.actor.audit("created" if is_new else "changed", provider)
            return redirect(provider)
    if request.POST.get("api_key") and "api_key" not in form.errors:
        form.add_error("api_key", "Type the key again: it is never sent back to the browser.")
    return show(request, "llm/provider_form.html", title, form=form, rows=rows, submit="Save", **context)


@page(Provider, "test_connection", methods=["POST"])
def connection(request: AdminRequest, provider: Provider) -> HttpResponse:
    return _overview(request, provider, check_connection(request.actor, provider, request.POST.get("model")))


@page(Provider, "fetch_models", methods=["POST"])
def offered_models(request: AdminRequest, provider: Provider) -> HttpResponse:
    listed = {model.sent_name for model in provider.language_models.all()}
    try:
        names = [name for name in fetch_models(provider) if name not in listed]
    except Refused as refusal:
        return _overview(request, provider, ConnectionCheck(ok=False, message=str(refusal)))
    return show(request, "llm/offered_models.html", f"Models at {provider}", provider=provider, names=names)


@page(Provider, "add_models", methods=["POST"])
def add_models(request: AdminRequest, provider: Provider) -> HttpResponse:
    models = models_of(provider)
    listed = {model.model_name for model in models}
    added = [{"modelName": name} for name in request.POST.getlist("names") if name not in listed]
    settings = {"modelType": provider.model_type, "protocol": provider.protocol, "baseUrl": provider.base_url}
    with transaction.atomic():
        save_provider(request.actor, provider, ProviderBody.parse({**settings, "models": [*models, *added]}))
        request.actor.audit("changed", provider, "models")
    return redirect(provider)
