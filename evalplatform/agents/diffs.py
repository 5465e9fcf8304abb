"""What differs between two configurations, line by line."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal

from evalplatform import jsontext
from evalplatform.agents.config import AgentConfig, FrozenTool, FrozenWorkflow
from evalplatform.values import Value

_CONTEXT_LINES = 2
_MOST_LINE_PAIRS = 4_000_000  # aligning can take time in proportion to the product of the two lengths


class DiffLine(Value):
    kind: Literal["same", "removed", "added", "gap"]
    text: str = ""


class DiffSection(Value):
    subject: str
    change: Literal["added", "removed", "changed"]
    lines: list[DiffLine]


def config_diff(old: AgentConfig, new: AgentConfig) -> list[DiffSection]:
    """Empty when the two behave alike. The template agents/diff.html shows it as `diff`."""
    before, after = _sections(old), _sections(new)
    sections = []
    for key, (subject, _) in (before | after).items():
        if lines := text_diff(before[key][1] if key in before else "", after[key][1] if key in after else ""):
            change: Literal["added", "removed", "changed"]
            change = "added" if key not in before else "removed" if key not in after else "changed"
            sections.append(DiffSection(subject=subject, change=change, lines=lines))
    return sections


def text_diff(old: str, new: str) -> list[DiffLine]:
    if old == new:
        return []
    before, after = (text.split("\n") if text else [] for text in (old, new))
    lines: list[DiffLine] = []
    for group in _changed_groups(before, after):
        if group[0][1]:
            lines.append(DiffLine(kind="gap"))
        for tag, old_start, old_end, new_start, new_end in group:
            if tag == "equal":
                lines += [DiffLine(kind="same", text=text) for text in before[old_start:old_end]]
            else:
                lines += [DiffLine(kind="removed", text=text) for text in before[old_start:old_end]]
                lines += [DiffLine(kind="added", text=text) for text in after[new_start:new_end]]
    return lines


def _changed_groups(before: list[str], after: list[str]) -> Iterator[list[tuple[str, int, int, int, int]]]:
    """difflib's grouped opcodes, aligning only what lies between the lines that both start and end with."""
    head = _shared_start(before, after)
    tail = _shared_start(before[head:][::-1], after[head:][::-1])
    head, tail = max(head - _CONTEXT_LINES, 0), max(tail - _CONTEXT_LINES, 0)
    old, new = before[head : len(before) - tail], after[head : len(after) - tail]
    if len(old) * len(new) > _MOST_LINE_PAIRS:
        yield [("replace", head, head + len(old), head, head + len(new))]
        return
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES):
        yield [(tag, a + head, b + head, c + head, d + head) for tag, a, b, c, d in group]


def _shared_start(one: list[str], other: list[str]) -> int:
    differing = (position for position, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _sections(config: AgentConfig) -> dict[tuple[str, int], tuple[str, str]]:
    return {
        ("prompt", 0): ("System prompt", config.system_prompt),
        **{("tool", tool.id): (f"Tool {tool.definition.name}", _tool_text(tool)) for tool in config.tools},
        **{("workflow", each.id): (f"Workflow {each.display_name}", _workflow_text(each)) for each in config.workflows},
    }


def _tool_text(tool: FrozenTool) -> str:
    definition, implementation = tool.definition, tool.implementation
    lines = [
        f"Name: {definition.name}",
        f"Description: {definition.description}",
        f"Parameters: {jsontext.readable(definition.parameters, indent=2)}",
        f"Implementation: {implementation.display_name if implementation else 'none'}",
    ]
    if implementation:
        lines.append(jsontext.readable(implementation.config, indent=2))
        lines += [f"Stored key no. {pk}" for pk in implementation.secret_ids]
    return "\n".join(lines)


def _workflow_text(workflow: FrozenWorkflow) -> str:
    inputs = jsontext.readable(workflow.input_schema, indent=2) if workflow.input_schema else "none"
    return f"Name: {workflow.display_name}\nInstructions: {workflow.instructions}\nInputs: {inputs}"
