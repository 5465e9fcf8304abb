"""Stores, tools and evaluators that a config file defines for one run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field

from evalplatform.errors import Refused
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject, Value
from judging.definitions import EvaluatorBody, save_evaluator
from judging.models import Evaluator
from runs.commandline.options import read_json
from tools.imports import create_tools
from tools.models import Store, Tool
from tools.stores.library import StoreBody, save_store


class _Definitions(Value):
    model_config = ConfigDict(extra="allow")

    stores: list[JsonObject] = Field(default_factory=list)
    tools: list[Any] = Field(default_factory=list)
    evaluators: list[JsonObject] = Field(default_factory=list)
    agentic_inference_config: JsonObject = Field(default_factory=dict)


@contextmanager
def defined_in_passing(actor: Actor, body: JsonObject, folder: Path) -> Iterator[JsonObject]:
    """Yields the request with ids in place of the definitions. The run freezes them, and the library keeps none."""
    given = _Definitions.parse(body)
    stores = [_store(actor, entry, folder) for entry in given.stores]
    tools = create_tools(actor, given.tools)
    evaluators = [_evaluator(actor, entry) for entry in given.evaluators if "evaluatorId" not in entry]
    named = [entry for entry in given.evaluators if "evaluatorId" in entry]
    agentic = given.agentic_inference_config
    if tools and isinstance(stored := agentic.get("toolImplementations") or [], list):
        agentic = {**agentic, "toolImplementations": [*stored, *map(_implementation_of, tools)]}
    yield {
        **(given.model_extra or {}),
        "evaluators": [*named, *({"evaluatorId": evaluator.pk} for evaluator in evaluators)],
        "agenticInferenceConfig": agentic,
    }
    for temporary in (*evaluators, *tools, *stores):
        temporary.delete()


def _store(actor: Actor, entry: JsonObject, folder: Path) -> Store:
    if isinstance(name := entry.get("document"), str):
        entry = {**entry, "document": read_json(folder / name)}
    store = Store(project=actor.project)
    save_store(store, StoreBody.parse(entry))
    return store


def _evaluator(actor: Actor, entry: JsonObject) -> Evaluator:
    evaluator = Evaluator()
    save_evaluator(actor, evaluator, EvaluatorBody.parse(entry))
    return evaluator


def _implementation_of(tool: Tool) -> JsonObject:
    if not (implementation := tool.implementations.first()):
        raise Refused(f"The tool {tool.tool_name} needs an implementation.")
    return {"toolImplementationId": implementation.pk}
