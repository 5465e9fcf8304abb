from typing import Any

from django import forms
from django.contrib import admin, messages
from django.http import HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect

from evalplatform import jsontext, limits
from evalplatform.admin.base import ProjectAdmin
from evalplatform.admin.forms import ActorForm, refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest, site
from tools.models import Store
from tools.stores.library import StoreBody, delete_store, download_response, save_store


@admin.register(Store, site=site)
class StoreAdmin(ProjectAdmin):
    empty_hint = "A store is data for tools to read and change, such as orders."
    list_display = ["display_name", "contents", "created_at"]
    search_fields = ["display_name"]

    def contents(self, store: Store) -> str:
        outer = [each for each in store.collections if "*" not in each["name"]]
        return ", ".join(f"{each['records']:,} {each['name'] or 'records'}" for each in outer[:5])

    def delete_model(self, request: AdminRequest, obj: Any) -> None:
        delete_store(obj)


class StoreForm(ActorForm):
    display_name = forms.CharField(label="Name", max_length=limits.NAME_LENGTH)
    document = forms.FileField(label="JSON file", required=False, widget=forms.FileInput({"accept": ".json"}))

    def clean_document(self) -> Any:
        if not (file := self.cleaned_data["document"]):
            return None
        if file.size > limits.UPLOAD_BYTES:
            raise forms.ValidationError(f"A file may be at most {limits.UPLOAD_BYTES // limits.MEBIBYTE} MB.")
        try:
            document = jsontext.loads(file.read())
        except ValueError as error:
            raise forms.ValidationError(f"Not valid JSON: {error}") from None
        if not isinstance(document, (dict, list)):
            raise forms.ValidationError("The file must hold a JSON object or array.")
        return document


@page(Store, "add", detail=False, write=True, methods=["GET", "POST"])
def add(request: AdminRequest) -> HttpResponseBase:
    return change(request, Store(project=request.actor.project))


@page(Store, "change", methods=["GET", "POST"])
def change(request: AdminRequest, store: Store) -> HttpResponse:
    saved, title = bool(store.pk), store.display_name or "New store"
    initial = {"display_name": store.display_name}
    form = StoreForm(request.actor, request.POST or None, request.FILES or None, initial=initial)
    if form.is_valid():
        with refusals_shown_on(form, {"displayName": "display_name", "document": "document"}):
            save_store(store, StoreBody.parse(form.cleaned_data))
            request.actor.audit("changed" if saved else "created", store)
            messages.success(request, f"“{store}” is saved.")
            return redirect(store)
    users = store.implementations.select_related("tool").defer("stored_config").order_by("pk") if saved else []
    return show(request, "tools/store.html", title, store=store, form=form, implementations=users)


@page(Store, "download")
def download(request: AdminRequest, store: Store) -> HttpResponse:
    return download_response(store)
