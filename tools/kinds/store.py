"""A declared get, find, update, insert or delete on the conversation's own copy of a store."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from evalplatform.errors import Refused
from evalplatform.teams.access import Actor
from evalplatform.values import Id, JsonObject
from tools.data import REPLY_LIMIT, as_text, too_large
from tools.errors import ToolFailure, ToolRefusal
from tools.kinds.base import Answerer, Invocation, KindConfig
from tools.stores.document import MISSING, Path, Records, Write, collections_at, entries, value_at, written
from tools.stores.references import KEY, STORE, Scope, as_key, is_reference, references, steps_of
from tools.stores.rules import StoreCondition, StoreEdit, StoreTest

if TYPE_CHECKING:
    from tools.models import ToolImplementation
    from tools.toolbox import ToolSession


class StoreConfig(KindConfig):
    type: Literal["store"]
    store_id: Id
    operation: Literal["get", "find", "update", "insert", "delete"]
    collection: str = ""  # a path such as "orders" or "products.*.variants"; empty for the document itself
    match: list[StoreTest] = Field(default_factory=list)
    conditions: list[StoreCondition] = Field(default_factory=list)
    edits: list[StoreEdit] = Field(default_factory=list)
    new_key: Any = None
    returns: Any = None
    keyed_by: Any = None
    not_found_message: str = "Not found."

    @model_validator(mode="after")
    def _fits_the_operation(self) -> Self:
        if self.operation in ("get", "update", "delete") and not self.match:
            raise ValueError("Say which record this works on: it needs at least one match.")
        if self.operation == "insert" and self.match:
            raise ValueError("An insert makes a new record, so it takes no match.")
        if self.operation == "update" and not self.edits:
            raise ValueError("An update needs at least one edit.")
        if self.operation == "insert" and "*" in self.path:
            raise ValueError("An insert needs a single collection, so its path cannot hold *.")
        if self.operation in ("get", "find") and self.edits:
            raise ValueError("A get or a find changes nothing, so it takes no edits.")
        if self.operation == "delete" and not all(edit.is_elsewhere for edit in self.edits):
            raise ValueError("A delete removes its record, so its edits must start with $store.")
        if self.operation != "find" and self.keyed_by is not None:
            raise ValueError("Only a find takes keyedBy.")
        if self.operation != "insert" and self.new_key is not None:
            raise ValueError("Only an insert takes a key for a new record.")
        if self.operation == "find" and not all(
            test.field.startswith(("$arguments", STORE)) for test in self.conditions
        ):
            raise ValueError("A find has no single record, so its conditions can only test $arguments or $store.")
        return self

    @model_validator(mode="after")
    def _is_well_formed(self) -> Self:
        self._names_in(STORE)
        if any(map(is_reference, self.path)):
            raise ValueError("A collection's path cannot hold a reference. Write * for every key.")
        for root, *rest in (steps_of(edit.field_reference) for edit in self.edits):
            if root not in ("$record", STORE) or not rest:
                raise ValueError("An edit's field is one of the record's, such as status, or a path in $store.")
        if any(test.operator == "oneOf" and not _is_list(test.value) for test in [*self.match, *self.conditions]):
            raise ValueError('“Is one of” needs a list, such as ["small", "large"].')
        return self

    def _names_in(self, root: str) -> list[str]:
        """The arguments, or the parts of the store, that references name."""
        rules: list[StoreTest | StoreEdit] = [*self.match, *self.conditions, *self.edits]
        declared = [[[rule.field_reference, rule.value] for rule in rules], self.new_key, self.returns, self.keyed_by]
        names = [rest[0] for first, *rest in references(declared) if first == root and rest]
        return [name for name in names if not is_reference(name)]

    @cached_property
    def path(self) -> tuple[str, ...]:
        return steps_of(self.collection)

    def has_collection(self, document: Any) -> bool:
        return bool(collections_at(document, self.path))

    def attach(self, actor: Actor, implementation: ToolImplementation) -> None:
        from tools.models import Store

        store = implementation.store = actor.pick(Store, self.store_id, "config.storeId")
        if not self.has_collection(store.document.content):
            raise Refused(f"The store “{store}” has no collection “{self.collection}”.", "config.collection")
        for name in self._names_in(STORE):
            if value_at(store.document.content, [name]) is MISSING:
                raise Refused(f"The store “{store}” has no “{name}”, which $store.{name} names.", "config")
        parameters = implementation.tool.parameters.get("properties")
        for name in self._names_in("$arguments"):
            if parameters and name not in parameters:
                raise Refused(f"The tool has no parameter “{name}”, which $arguments.{name} names.", "config")

    def frozen(self, implementation: ToolImplementation) -> tuple[JsonObject, int | None]:
        assert implementation.store
        return {"storeName": implementation.store.display_name, "documentId": implementation.store.document_id}, None


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or is_reference(value)


class FrozenStoreConfig(StoreConfig):
    store_name: str
    document_id: int


class _Found(NamedTuple):
    path: Path  # of the record, in the document
    scope: Scope


class StoreTool(Answerer):
    def configure(self, config: JsonObject) -> None:
        self.config = FrozenStoreConfig.model_validate(config)

    async def answer(self, session: ToolSession, invocation: Invocation) -> Any:
        config = self.config
        scope = Scope(invocation.arguments, store=session.read_store(config.store_id))
        if "*" not in config.path and not config.has_collection(scope.store):
            raise ToolFailure(f"The store “{config.store_name}” has no collection “{config.collection}”.")
        if config.operation == "find":
            return _within_limit(self._find(scope))
        path, scope = self._new_record(scope) if config.operation == "insert" else self._the_record(scope)
        self._require_conditions(scope)
        writes, after = self._changed(path, scope)
        output = _within_limit(self._output(after))
        if writes:
            session.write_store(config.store_id, writes)
        return output

    def _find(self, scope: Scope) -> Records:
        self._require_conditions(scope)
        # An optional argument that was left out, or sent as null, does not narrow a search.
        tests = [test for test in self.config.match if not test.lacks_its_argument(scope)]
        found = [each.scope for each in self._matching(tests, scope)]
        if self.config.keyed_by is None:
            return list(map(self._output, found))
        keyed = {as_text(self._value(self.config.keyed_by, each)): self._output(each) for each in found}
        if len(keyed) < len(found):
            raise ToolFailure(f"{self.definition.name}: several records have the same {self.config.keyed_by}.")
        return keyed

    def _matching(self, tests: list[StoreTest], scope: Scope) -> Iterator[_Found]:
        keys = (test.value for test in tests if test.field == KEY and test.operator == "equals")
        wanted = next((as_key(scope.resolve(key)) for key in keys), None)
        for place, records in collections_at(scope.store, self.config.path):
            candidates = entries(records)
            if isinstance(wanted, str) and isinstance(records, dict):
                candidates = [(wanted, records[wanted])] if wanted in records else []
            for key, record in candidates:
                found = Scope(scope.arguments, key, record, scope.store)
                if all(test.holds(found) for test in tests):
                    yield _Found([*place, key], found)

    def _the_record(self, scope: Scope) -> _Found:
        matching = self._matching(self.config.match, scope)
        if any(test.lacks_its_argument(scope) for test in self.config.match) or not (found := next(matching, None)):
            raise ToolRefusal(self.config.not_found_message)
        if self.config.operation != "get" and next(matching, None):
            raise ToolRefusal("More than one record matches, so none was changed.")
        return found

    def _new_record(self, scope: Scope) -> _Found:
        """The record is built first, so that conditions can test it."""
        key = self._new_key(value_at(scope.store, self.config.path), scope)
        scope, own = scope._replace(key=key), [edit for edit in self.config.edits if not edit.is_elsewhere]
        record = _edited({}, [], own, scope)[1] if own else scope.arguments
        return _Found([*self.config.path, key], scope._replace(record=record))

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

    def _require_conditions(self, scope: Scope) -> None:
        for condition in self.config.conditions:
            if not condition.holds(scope):
                raise ToolRefusal(condition.message)

    def _changed(self, path: Path, scope: Scope) -> tuple[list[Write], Scope]:
        """The call's writes, and what references name once they are made."""
        document, edits = scope.store, self.config.edits
        inserted: list[Write] = []
        if self.config.operation == "insert":
            inserted = [([*path[:-1], "-"] if isinstance(scope.key, int) else path, scope.record)]
            document, edits = written(document, *inserted[0]), [edit for edit in edits if edit.is_elsewhere]
        writes, document = _edited(document, path, edits, scope)
        if self.config.operation == "delete":
            return [*writes, (path,)], scope._replace(store=written(document, path))
        return inserted + writes, scope._replace(store=document, record=value_at(document, path))

    def _output(self, scope: Scope) -> Any:
        return self._value("$record" if self.config.returns is None else self.config.returns, scope)

    def _value(self, template: Any, scope: Scope) -> Any:
        return None if (value := scope.resolve(template)) is MISSING else value


def _edited(document: Any, record_path: Path, edits: list[StoreEdit], scope: Scope) -> tuple[list[Write], Any]:
    writes = []
    for edit in edits:
        try:
            if write := edit.write(document, record_path, scope):
                document = written(document, *write)
                writes.append(_within_limit(write))
        except LookupError, OverflowError:
            raise ToolRefusal(f"The field {edit.field} cannot be changed for this record.") from None
    return writes, document


def _within_limit(output: Any) -> Any:
    if too_large(output):
        raise ToolRefusal(f"The result is too large: {REPLY_LIMIT}. Ask for less.")
    return output
