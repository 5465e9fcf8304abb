"""The rules for saving and deleting stores."""

from collections.abc import Iterator
from typing import Any

from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.text import slugify

from evalplatform import jsontext
from evalplatform.errors import Conflict, Refused
from evalplatform.values import JsonObject, Name, Value
from tools.models import Store, StoreDocument
from tools.stores.document import Records, collections_at, entries
from tools.stores.references import path_text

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
            if not user.config.has_collection(document):
                message = (
                    f"The new data has no collection “{user.config.collection}”, which {user.tool.tool_name} uses."
                )
                raise Refused(message, "document")
    store.document = StoreDocument.objects.create(project=store.project, content=document)
    store.collections = [collection.model_dump() for collection in _outline(document)]


def _outline(document: Records) -> list[StoreCollection]:
    top = collections_at(document, ["*"]) if isinstance(document, dict) else []
    if isinstance(document, list) or len(top) > _MOST_OUTLINED:  # so many can only be the records of one collection
        top = [([], document)]
    paths = [list(map(str, path)) for path, _ in top]
    paths += [[*path, *inner] for path, (_, part) in zip(paths, top, strict=True) for inner in _nested(part)]
    return [_described(document, path) for path in paths[: 2 * _MOST_OUTLINED]]


def _nested(part: Records) -> Iterator[list[str]]:
    """The paths of the collections that `part` groups, or else of those that each of its records has."""
    if grouped := _holding_records(part):
        yield from ([name] for name in grouped)
    else:
        yield from (["*", name] for name in _holding_records(_first(part)))


def _holding_records(value: Any) -> list[str]:
    if not isinstance(value, dict) or len(value) > _MOST_OUTLINED:
        return []
    return [
        str(name)
        for (name,), part in collections_at(value, ["*"])
        if part and all(isinstance(record, dict) for _, record in entries(part))
    ]


def _described(document: Records, path: list[str]) -> StoreCollection:
    parts = [part for _, part in collections_at(document, path)]
    fields = list(first)[:_MOST_OUTLINED] if isinstance(first := _first(parts[0]), dict) else []
    return StoreCollection(name=path_text(*path), records=sum(map(len, parts)), fields=fields)


def _first(records: Records) -> Any:
    return next((record for _, record in entries(records)), None)
