"""The base of every API collection. Bodies and replies are pydantic values; rows come from the request's Actor."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from django.db import transaction
from django.db.models import QuerySet
from django.http import Http404
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django_filters.filterset import FilterSet
from pydantic import Field
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.viewsets import ViewSet

from evalplatform import limits
from evalplatform.api.protocol import (
    AlwaysJson,
    JsonRenderer,
    KeyAuthentication,
    error_response,
    json_body,
    uploaded_file,
)
from evalplatform.errors import Problem, Refused
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.models import Owned, ProjectOwned, Role
from evalplatform.values import Id, Value


class Paging(Value):
    page_size: int = Field(100, ge=1, le=limits.PAGE_SIZE)
    page_token: Id | None = None


@dataclass(frozen=True)
class Verb:
    resource: type[Resource]
    name: str
    handler: Callable[..., Any]
    detail: bool
    method: str
    body: type[Value] | None
    query: type[Value] | None
    reply: type[Value] | None
    upload: bool


verbs: list[Verb] = []


def verb(
    resource: type[Resource],
    name: str,
    *,
    detail: bool = True,
    method: str = "POST",
    body: type[Value] | None = None,
    query: type[Value] | None = None,
    reply: type[Value] | None = None,
    upload: bool = False,
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Route `handler(view, [obj], [body], [query])` as `…:name`. A POST needs the right to edit.

    With `upload` the request is multipart, and `body` describes its fields besides `uploaded_file`.
    The handler returns a `reply` value, or a file as an HttpResponse. It is not wrapped in a transaction.
    """

    def register(handler: Callable[..., Any]) -> Callable[..., Any]:
        verbs.append(Verb(resource, name, handler, detail, method, body, query, reply, upload))
        return handler

    return register


class Resource(ViewSet):
    """Subclassing routes a collection. Give it `present`, and `save` if it can be written."""

    path: ClassVar[str]  # such as "datasets/{dataset}/cases", where `dataset` is the model's field for the parent
    collection: ClassVar[str]
    model: ClassVar[type[Any]]
    body: ClassVar[type[Value]]
    reply: ClassVar[type[Value]]
    create_body: ClassVar[type[Value] | None] = None  # when creating takes more than `body`
    list_query: ClassVar[type[Paging]] = Paging
    filterset: ClassVar[type[FilterSet] | None] = None
    offers: ClassVar[Sequence[str]] = ("list", "create", "retrieve", "update", "destroy")

    authentication_classes = [KeyAuthentication]
    permission_classes = []
    renderer_classes = [JsonRenderer]
    parser_classes = [MultiPartParser]
    content_negotiation_class = AlwaysJson

    actor: Actor
    parent: Any = None
    query: Any = None
    verb: Verb | None = None

    def narrow(self, queryset: QuerySet) -> QuerySet:
        """Override to filter, annotate or prefetch."""
        return queryset

    def present(self, obj: Any) -> Value:
        raise NotImplementedError

    def present_page(self, objects: Sequence[Any]) -> Iterable[Value]:
        """Override to load a page's extras at once. Yielding fewer values than objects ends the page early."""
        return map(self.present, objects)

    def save(self, obj: Any, body: Any) -> Owned | None:
        """Store `body` on `obj`, which is new if it has no pk. Return an object only if it takes the place of `obj`."""
        raise NotImplementedError

    def remove(self, obj: Any) -> None:
        obj.delete()

    def current_body(self, obj: Any) -> dict[str, Any]:
        """What a PATCH leaves as it is."""
        return self.present(obj).model_dump(include=set(self.body.model_fields))

    @classmethod
    @cache
    def parent_field(cls) -> str | None:
        return cls.path.partition("{")[2].partition("}")[0] or None

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        key: Any = request.auth
        role = roles_of(key.user).get(key.project_id)
        if role is None or key.project.slug != kwargs["project"]:
            raise Http404
        self.actor = Actor(key.user, key.project, min(role, Role(key.role)), via="API")
        if field := self.parent_field():
            parents = self.actor.visible(self.model._meta.get_field(field).related_model)
            self.parent = get_object_or_404(parents, pk=kwargs[field])

    def get_exception_handler(self) -> Callable[..., Any]:
        return error_response

    def rows(self) -> QuerySet:
        return self.narrow(self.actor.visible(self.model).filter(**self._belonging()))

    def find(self, *, write: bool = False) -> Any:
        obj = get_object_or_404(self.rows(), pk=self.kwargs["id"])
        if write:
            self.actor.require_edit(obj)
        return obj

    def list(self, request: Request, **kwargs: Any) -> Response:
        self.actor.require(self.model.read_role)
        filters = self.filterset.base_filters if self.filterset else {}
        self.query = self.list_query.parse({k: v for k, v in request.GET.items() if v and k not in filters})
        rows = self._filtered(self.rows()).filter(pk__gt=self.query.page_token or 0).order_by("pk")
        objects = list(rows[: self.query.page_size + 1])
        values = list(self.present_page(objects[: self.query.page_size]))
        token = str(objects[len(values) - 1].pk) if len(values) < len(objects) else None
        return Response({self.collection: values, "nextPageToken": token})

    def create(self, request: Request, **kwargs: Any) -> Response:
        self._require_collection_edit()
        body = (self.create_body or self.body).parse(json_body(request))
        obj = self.model(**self._belonging())
        if isinstance(obj, ProjectOwned):
            obj.project = self.actor.project
        with transaction.atomic():
            return Response(self._store(obj, body, "created"), 201)

    def retrieve(self, request: Request, **kwargs: Any) -> Response:
        return Response(self.present(self.find()))

    def update(self, request: Request, **kwargs: Any) -> Response:
        with transaction.atomic():
            obj = self.find(write=True)
            if not isinstance(changes := json_body(request), dict):
                raise Refused("The body must be a JSON object.")
            body = self.body.parse(self.merge(self.current_body(obj), changes))
            return Response(self._store(obj, body, "changed", ", ".join(changes)))

    def merge(self, current: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        return current | changes

    def destroy(self, request: Request, **kwargs: Any) -> Response:
        with transaction.atomic():
            obj = self.find(write=True)
            self.actor.audit("deleted", obj)
            self.remove(obj)
        return Response(status=204)

    def perform_verb(self, request: Request, **kwargs: Any) -> HttpResponseBase:
        assert self.verb
        write = self.verb.method == "POST"
        arguments = [self.find(write=write)] if self.verb.detail else []
        if write and not self.verb.detail:
            self._require_collection_edit()
        if self.verb.upload:
            uploaded_file(request)
        if self.verb.body:
            arguments.append(self.verb.body.parse(request.POST.dict() if self.verb.upload else json_body(request)))
        if self.verb.query:
            arguments.append(self.verb.query.parse(request.GET.dict()))
        reply = self.verb.handler(self, *arguments)
        return reply if isinstance(reply, HttpResponseBase) else Response(reply)

    def _belonging(self) -> dict[str, Any]:
        field = self.parent_field()
        return {field: self.parent} if field else {}

    def _require_collection_edit(self) -> None:
        self.actor.require(self.model.write_role)
        if self.parent and self.model.agent_path:
            self.actor.require_edit(self.parent)

    def _store(self, obj: Owned, body: Value, action: str, detail: str = "") -> Value:
        obj = self.save(obj, body) or obj
        # Still inside the transaction: a row saved outside the user's reach is rolled back.
        self.actor.require_edit(obj)
        self.actor.audit(action, obj, detail)
        return self.present(self.rows().get(pk=obj.pk))

    def _filtered(self, rows: QuerySet) -> QuerySet:
        if not self.filterset:
            return rows
        filterset = self.filterset(self.request.GET, rows)
        if not filterset.is_valid():
            problems = [Problem(field, str(errors[0])) for field, errors in filterset.errors.items()]
            raise Refused("; ".join(map(str, problems)), problems=problems)
        return filterset.qs
