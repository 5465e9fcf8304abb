"""The rules for saving and deleting stores."""

from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from evalplatform import jsontext
from evalplatform.errors import Conflict, Refused
from evalplatform.values import JsonObject, Name, Value
from tools.models import Store, StoreDocument

_MOST_OUTLINED = 50


class StoreBody(Value):
    display_name: Name
    document: JsonObject | list[Any] | None = None  # left out, a store keeps the one it has


class StoreCollection(Value):
    name: str
    records: int
    fields: list[str]  # those of its first record


def save_store(store: Store, body: StoreBody) -> None:
    if Store.objects.filter(project=store.project, display_name=body.display_name).exclude(pk=store.pk).exists():
        raise Conflict(f"This project already has a store named “{body.display_name}”.", "displayName")
    if body.document is not None:
        _replace_document(store, body.document)
    elif not store.pk:
        raise Refused("A new store needs its data: a JSON object or array.", "document")
    store.display_name = body.display_name
    store.save()


def delete_store(store: Store) -> None:
    if user := store.implementations.select_related("tool").first():
        raise Conflict(f"The implementation “{user}” of {user.tool.tool_name} uses this store. Delete that first.")
    store.delete()


def download_response(store: Store) -> HttpResponse:
    disposition = content_disposition_header(True, f"{slugify(store.display_name) or 'store'}.json")
    text = jsontext.readable(store.document.content, indent=2)
    return HttpResponse(text, content_type="application/json", headers={"Content-Disposition": disposition})


def _replace_document(store: Store, document: Any) -> None:
    if store.pk:
        if jsontext.dumps(store.document.content) == jsontext.dumps(document):
            return
        for user in store.implementations.select_related("tool"):
            if user.config.records_in(document) is None:
                message = (
                    f"The new data has no collection “{user.config.collection}”, which {user.tool.tool_name} uses."
                )
                raise Refused(message, "document")
    store.document = StoreDocument.objects.create(project=store.project, content=document)
    store.collections = [collection.model_dump() for collection in _outline(document)]


def _outline(document: Any) -> list[StoreCollection]:
    parts = document.items() if isinstance(document, dict) else [("", document)]
    collections = [(name, part) for name, part in parts if isinstance(part, (dict, list))]
    if len(collections) > _MOST_OUTLINED:  # so many can only be the records of a single collection
        collections = [("", document)]
    return [StoreCollection(name=name, records=len(part), fields=_fields(part)) for name, part in collections]


def _fields(records: JsonObject | list[Any]) -> list[str]:
    first = next(iter(records.values() if isinstance(records, dict) else records), None)
    return list(first)[:_MOST_OUTLINED] if isinstance(first, dict) else []
