"""What differs between the two sides of a comparison, besides their scores."""

import difflib
from collections.abc import Callable
from typing import Any, Literal

from evalplatform import jsontext
from evalplatform.llm.targets import Target
from evalplatform.values import Value
from runs.snapshot import Scoring, Snapshot

ChangeKind = Literal["prompt", "model", "tool", "judge", "setting"]


class SnapshotChange(Value):
    kind: ChangeKind
    name: str
    before: str  # the baseline's; empty if it had none
    after: str
    diff: list[str]  # for text of several lines: a unified diff, each line starting with "+", "-", " " or "@"


def same_model(one: Target | None, other: Target | None) -> bool:
    """A provider may be renamed or moved, but one with another name and another address is another provider."""
    if not (one and other):
        return one is other
    same_provider = (
        one.model_identifier.model_type == other.model_identifier.model_type or one.base_url == other.base_url
    )
    return same_provider and (one.api_model_name, one.inference_config) == (
        other.api_model_name,
        other.inference_config,
    )


def snapshot_changes(old: Snapshot, old_model: int, new: Snapshot, new_model: int) -> list[SnapshotChange]:
    changes = _change("prompt", "System prompt", old.system_prompt, new.system_prompt)
    changes += _model_change("model", "Model", old.models[old_model], new.models[new_model])
    changes += _each_change("tool", "Tool", _tools(old), _tools(new))
    changes += _model_change("setting", "User model", old.user_model, new.user_model)
    for name, read in _SETTINGS.items():
        changes += _change("setting", name, read(old), read(new))
    return changes


def scoring_changes(old: Scoring, new: Scoring) -> list[SnapshotChange]:
    changes = _model_change("judge", "Judge", old.judge, new.judge)
    changes += _change("judge", "Judge instructions", old.instructions, new.instructions)
    return changes + _each_change("judge", "Evaluator", _evaluators(old), _evaluators(new))


_SETTINGS: dict[str, Callable[[Snapshot], str]] = {
    "Harness": lambda snapshot: snapshot.harness.url if snapshot.harness else "",
    "Max user turns": lambda snapshot: str(snapshot.max_user_turns) if snapshot.user_takes_turns else "",
    "Max steps": lambda snapshot: str(snapshot.max_steps),
    "Timeout": lambda snapshot: f"{snapshot.timeout_seconds:g} s",
    "Trials": lambda snapshot: str(snapshot.trials),
}


def _change(kind: ChangeKind, name: str, before: str, after: str) -> list[SnapshotChange]:
    if before == after:
        return []
    diff = []
    if kind == "prompt" or "\n" in before + after:
        diff = list(difflib.unified_diff(before.splitlines(), after.splitlines(), lineterm=""))[2:]
    return [SnapshotChange(kind=kind, name=name, before=before, after=after, diff=diff)]


def _each_change(kind: ChangeKind, noun: str, old: dict[str, Any], new: dict[str, Any]) -> list[SnapshotChange]:
    def text(value: Any) -> str:
        return jsontext.readable(value, indent=2) if value else ""

    pairs = [(f"{noun} {name}", text(old.get(name)), text(new.get(name))) for name in old | new]
    return [change for pair in pairs for change in _change(kind, *pair)]


def _model_change(kind: ChangeKind, name: str, old: Target | None, new: Target | None) -> list[SnapshotChange]:
    if same_model(old, new):
        return []
    return _change(kind, name, _model(old), _model(new))


def _model(target: Target | None) -> str:
    if not target:
        return ""
    config = target.inference_config
    notes = {
        "sent as": target.api_model_name if target.api_model_name != target.model_identifier.model_name else None,
        "temperature": config.inference_temperature,
        "max tokens": config.max_new_tokens,
    }
    settings = "".join(f", {name} {value}" for name, value in notes.items() if value is not None)
    return f"{target.label} from {target.model_identifier.model_type}{settings}"


def _tools(snapshot: Snapshot) -> dict[str, Any]:
    return {
        tool.definition.name: {
            "description": tool.definition.description,
            "parameters": tool.definition.parameters,
            "implementation": tool.implementation and tool.implementation.config,
        }
        for tool in snapshot.tools
    }


def _evaluators(scoring: Scoring) -> dict[str, Any]:
    return {
        each.display_name: each.model_dump(exclude={"id", "display_name", "judge"}) | {"judge": _model(each.judge)}
        for each in scoring.evaluators
    }
