"""A declared get, find, update, insert or delete on the conversation's own copy of a store."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from evalplatform.errors import Refused
from evalplatform.teams.access import Actor
from evalplatform.values import Id, JsonObject
from tools.data import REPLY_LIMIT, too_large
from tools.errors import ToolFailure, ToolRefusal
from tools.kinds.base import Answerer, Invocation, KindConfig
from tools.stores.document import MISSING, value_at
from tools.stores.rules import KEY, Scope, StoreCondition, StoreEdit, StoreTest, as_key, is_reference, references

if TYPE_CHECKING:
    from tools.models import ToolImplementation
    from tools.toolbox import ToolSession

Records = dict[str, Any] | list[Any]


class StoreConfig(KindConfig):
    type: Literal["store"]
    store_id: Id
    operation: Literal["get", "find", "update", "insert", "delete"]
    collection: str = ""  # a path such as "orders" or "shop.orders"; empty for the document itself
    match: list[StoreTest] = Field(default_factory=list)
    conditions: list[StoreCondition] = Field(default_factory=list)
    edits: list[StoreEdit] = Field(default_factory=list)
    new_key: Any = None
    returns: Any = None
    not_found_message: str = "Not found."

    @model_validator(mode="after")
    def _fits_the_operation(self) -> Self:
        if self.operation in ("get", "update", "delete") and not self.match:
            raise ValueError("Say which record this works on: it needs at least one match.")
        if self.operation == "insert" and self.match:
            raise ValueError("An insert makes a new record, so it takes no match.")
        if self.operation == "update" and not self.edits:
            raise ValueError("An update needs at least one edit.")
        if self.operation not in ("update", "insert") and self.edits:
            raise ValueError("Only an update or an insert takes edits.")
        if self.operation != "insert" and self.new_key is not None:
            raise ValueError("Only an insert takes a key for a new record.")
        if self.operation == "find" and not all(test.field.startswith("$arguments") for test in self.conditions):
            raise ValueError("A find has no single record, so its conditions can only test $arguments.")
        if any(is_reference(edit.field) for edit in self.edits):
            raise ValueError("An edit's field is a field of the record, such as status or address.city.")
        if any(test.operator == "oneOf" and not _is_list(test.value) for test in [*self.match, *self.conditions]):
            raise ValueError('“Is one of” needs a list, such as ["small", "large"].')
        self._arguments_named()
        return self

    def _arguments_named(self) -> list[str]:
        declared = self.model_dump(include={"match", "conditions", "edits", "new_key", "returns"})
        return [name.split(".")[1] for name in references(declared) if name.startswith("$arguments.")]

    @property
    def path(self) -> list[str]:
        return self.collection.split(".") if self.collection else []

    def records_in(self, document: Any) -> Records | None:
        records = value_at(document, self.path)
        return records if isinstance(records, (dict, list)) else None

    def attach(self, actor: Actor, implementation: "ToolImplementation") -> None:
        from tools.models import Store

        store = implementation.store = actor.pick(Store, self.store_id, "config.storeId")
        if self.records_in(store.document.content) is None:
            raise Refused(f"The store “{store}” has no collection “{self.collection}”.", "config.collection")
        parameters = implementation.tool.parameters.get("properties")
        for name in self._arguments_named():
            if parameters and name not in parameters:
                raise Refused(f"The tool has no parameter “{name}”, which $arguments.{name} names.", "config")

    def frozen(self, implementation: "ToolImplementation") -> tuple[JsonObject, int | None]:
        assert implementation.store
        return {"storeName": implementation.store.display_name, "documentId": implementation.store.document_id}, None


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or is_reference(value)


class FrozenStoreConfig(StoreConfig):
    store_name: str
    document_id: int


class StoreTool(Answerer):
    def configure(self, config: JsonObject) -> None:
        self.config = FrozenStoreConfig.model_validate(config)

    async def answer(self, session: "ToolSession", invocation: Invocation) -> Any:
        config, scope = self.config, Scope(invocation.arguments)
        if (records := config.records_in(session.read_store(config.store_id))) is None:
            raise ToolFailure(f"The store “{config.store_name}” has no collection “{config.collection}”.")
        if config.operation == "find":
            return _within_limit(self._find(records, scope))
        scope = self._new_record(records, scope) if config.operation == "insert" else self._the_record(records, scope)
        self._require_conditions(scope)
        if config.operation == "update":
            scope = scope._replace(record=self._edited(scope.record, scope))
        output = _within_limit(self._output(scope))
        if config.operation != "get":
            step = "-" if config.operation == "insert" and isinstance(records, list) else scope.key
            record = MISSING if config.operation == "delete" else scope.record
            session.write_store(config.store_id, [*config.path, step], record)
        return output

    def _find(self, records: Records, scope: Scope) -> list[Any]:
        self._require_conditions(scope)
        # An optional argument that was left out, or sent as null, does not narrow a search.
        tests = [test for test in self.config.match if not test.lacks_its_argument(scope)]
        return [self._output(found) for found in _matching(records, tests, scope)]

    def _new_record(self, records: Records, scope: Scope) -> Scope:
        scope = scope._replace(key=self._new_key(records, scope))
        return scope._replace(record=self._edited({}, scope) if self.config.edits else scope.arguments)

    def _the_record(self, records: Records, scope: Scope) -> Scope:
        matching = _matching(records, self.config.match, scope)
        if any(test.lacks_its_argument(scope) for test in self.config.match) or not (found := next(matching, None)):
            raise ToolRefusal(self.config.not_found_message)
        if self.config.operation != "get" and next(matching, None):
            raise ToolRefusal("More than one record matches, so none was changed.")
        return found

    def _require_conditions(self, scope: Scope) -> None:
        for condition in self.config.conditions:
            if not condition.holds(scope):
                raise ToolRefusal(condition.message)

    def _edited(self, record: Any, scope: Scope) -> Any:
        for edit in self.config.edits:
            record = edit.applied(record, scope)
        return record

    def _new_key(self, records: Records, scope: Scope) -> str | int:
        if isinstance(records, list):
            return len(records)
        if self.config.new_key is None:
            return next(key for key in map(str, count(len(records) + 1)) if key not in records)
        if not isinstance(key := as_key(scope.resolve(self.config.new_key)), str):
            raise ToolRefusal("The new record needs a key that is text or a whole number.")
        if key in records:
            raise ToolRefusal(f"A record with the key {key} already exists.")
        return key

    def _output(self, scope: Scope) -> Any:
        output = scope.record if self.config.returns is None else scope.resolve(self.config.returns)
        return None if output is MISSING else output


def _matching(records: Records, tests: list[StoreTest], scope: Scope) -> Iterator[Scope]:
    candidates: Iterable[tuple[Any, Any]] = records.items() if isinstance(records, dict) else enumerate(records)
    for test in tests:
        by_key = test.field == KEY and test.operator == "equals" and isinstance(records, dict)
        if by_key and isinstance(key := as_key(scope.resolve(test.value)), str):
            candidates = [(key, records[key])] if key in records else []
    for key, record in candidates:
        found = Scope(scope.arguments, key, record)
        if all(test.holds(found) for test in tests):
            yield found


def _within_limit(output: Any) -> Any:
    if too_large(output):
        raise ToolRefusal(f"The result is too large: {REPLY_LIMIT}. Ask for less.")
    return output
