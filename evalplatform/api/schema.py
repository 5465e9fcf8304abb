"""OpenAPI for Resources, derived from their pydantic values."""

from functools import cache
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.plumbing import ResolvedComponent
from pydantic import create_model
from pydantic.alias_generators import to_camel, to_snake

from evalplatform.api.protocol import ErrorReply
from evalplatform.values import Value

_ERRORS = ["400", "401", "403", "404", "409", "413"]
_FILE = {"type": "string", "format": "binary"}


class KeyScheme(OpenApiAuthenticationExtension):
    target_class = "evalplatform.api.protocol.KeyAuthentication"
    name = "apiKey"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "apiKey", "in": "header", "name": "X-API-Key"}


class ResourceSchema(AutoSchema):
    view: Any

    def get_operation(self, path: str, path_regex: str, path_prefix: str, method: str, registry: Any) -> Any:
        if not hasattr(self.view, "offers"):
            return super().get_operation(path, path_regex, path_prefix, method, registry)
        self.registry, self.method = registry, method
        view, verb = self.view, self.view.verb
        operation = {
            "operationId": to_camel(to_snake(f"{verb.name if verb else view.action}_{view.collection}")),
            "description": (verb.handler.__doc__ if verb else type(view).__doc__) or "",
            "tags": [view.collection],
            "security": self.get_auth(),
            "parameters": self._parameters(path),
            "responses": self._success() | dict.fromkeys(_ERRORS, self._reply("Refused", ErrorReply)),
        }
        if content := self._request_content():
            operation["requestBody"] = {"required": True, "content": content}
        return operation

    def _parameters(self, path: str) -> list[dict[str, Any]]:
        view, listing = self.view, self.view.action == "list"
        query = view.list_query if listing else view.verb and view.verb.query
        schema = self._schema(query) if query else {}
        properties = schema.get("properties", {})
        if listing and view.filterset:
            properties |= {name: {"type": "string"} for name in view.filterset.base_filters}
        in_path = [part.partition("}")[0] for part in path.split("{")[1:]]
        return [
            {"name": name, "in": "path", "required": True, "schema": {"type": "integer" if position else "string"}}
            for position, name in enumerate(in_path)
        ] + [
            {"name": name, "in": "query", "required": name in schema.get("required", []), "schema": kind}
            for name, kind in properties.items()
        ]

    def _request_content(self) -> dict[str, Any] | None:
        view, verb = self.view, self.view.verb
        if verb and verb.upload:
            fields = self._schema(verb.body)["properties"] if verb.body else {}
            form = {"type": "object", "properties": {"file": _FILE, **fields}, "required": ["file"]}
            return {"multipart/form-data": {"schema": form}}
        if view.action == "update":
            return {"application/json": {"schema": {**self._schema(view.body), "required": []}}}
        body = (view.create_body or view.body) if view.action == "create" else verb and verb.body
        return {"application/json": {"schema": self._reference(body)}} if body else None

    def _success(self) -> dict[str, Any]:
        view = self.view
        if view.action == "destroy":
            return {"204": {"description": "Deleted"}}
        if view.action == "create":
            return {"201": self._reply("Created", view.reply)}
        if view.action == "list":
            return {"200": self._reply("One page", _page_of(view.reply, view.collection))}
        if reply := view.verb.reply if view.verb else view.reply:
            return {"200": self._reply("Success", reply)}
        # No schema: a file may itself be JSON, which a client would then check against it.
        return {"200": {"description": "A file", "content": {"*/*": {}}}}

    def _reply(self, description: str, value: type[Value]) -> dict[str, Any]:
        return {"description": description, "content": {"application/json": {"schema": self._reference(value)}}}

    def _reference(self, value: type[Value]) -> dict[str, str]:
        return self._register(value.__name__, self._schema(value))

    def _schema(self, value: type[Value]) -> dict[str, Any]:
        schema = value.model_json_schema(ref_template="#/components/schemas/{model}")
        for name, definition in schema.pop("$defs", {}).items():
            self._register(name, definition)
        return schema

    def _register(self, name: str, schema: dict[str, Any]) -> dict[str, str]:
        component = ResolvedComponent(name=name, type=ResolvedComponent.SCHEMA, object=name, schema=schema)
        self.registry.register_on_missing(component)
        if self.registry[component].schema != schema:
            raise TypeError(f"Two different API values are named {name}.")
        return component.ref


@cache
def _page_of(reply: type[Value], collection: str) -> type[Value]:
    fields: Any = {to_snake(collection): (list[reply], ...), "next_page_token": (str | None, ...)}  # type: ignore[valid-type]
    return create_model(f"{reply.__name__}Page", __base__=Value, **fields)
