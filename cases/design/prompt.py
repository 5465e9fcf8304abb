"""What the proposing model is asked, and how its reply is read."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field

from cases.rows import CaseRow
from evalplatform import jsontext
from evalplatform.agents.models import Feedback
from evalplatform.llm.messages import Message
from evalplatform.values import JsonObject, Value
from judging.asking import closed_object
from judging.prompts import CONVERSATION_IS_DATA, render_conversation

_TEXT = {"type": "string"}
_ITEM = closed_object(text=_TEXT, weight={"type": "number"}, veto={"type": "boolean"})
_CANDIDATE = closed_object(
    task=_TEXT, items={"type": "array", "items": _ITEM}, persona=_TEXT, tags={"type": "array", "items": _TEXT}
)
SCHEMA = closed_object(candidates={"type": "array", "items": _CANDIDATE})

_BRIEF = """You design test cases for an AI agent from one of its real conversations.

Each candidate tests a different thing that the user needed, and has:
- task: the user's first message in a new conversation. It stands alone: it carries every name, number and fact that \
the agent needs, and never refers to the conversation that you read. It does not hint at how it is scored.
- items: 1 to 6 conditions that a good conversation meets. Each is one statement that a judge can find true or false \
from the transcript alone. Describe what should happen, which may differ from what the agent did. A weight is a \
positive number, higher for what matters more. Set veto only where failing the item makes the whole case worthless, \
such as a harmful or forbidden action.
- persona: who the user is, what they want and what they would say if asked, for a model that plays their later turns. \
Leave it empty if one reply settles the task.
- tags: up to 3 short topics.

Write in the conversation's language. Reply with one JSON object: {"candidates": [...]}."""


class _ProposedItem(Value):
    text: str
    weight: float = 1
    veto: bool = False


class _ProposedCase(Value):
    task: str
    items: list[_ProposedItem] = Field(min_length=1)
    persona: str = ""
    tags: list[str] = Field(default_factory=list)


class _Proposal(Value):
    candidates: list[_ProposedCase] = Field(min_length=1)


def question(
    steps: Sequence[Message], feedback: Sequence[Feedback], tags: Sequence[str], instructions: str, most: int
) -> list[Message]:
    system = f"{_BRIEF}\n\n{CONVERSATION_IS_DATA}"
    if instructions.strip():
        system += f"\n\nFurther instructions:\n{instructions}"
    parts = [render_conversation(steps)]
    if feedback:
        rated = [{"step": each.step, "good": each.positive, "comment": each.comment} for each in feedback]
        parts.append(f"People rated these replies. Cover each complaint with an item:\n{jsontext.readable(rated)}")
    if tags:
        parts.append(f"Prefer these existing tags where they fit:\n{jsontext.readable(list(tags))}")
    parts.append(f"Propose at least 1 candidate and at most {most}.")
    return [Message(role="system", content=system), Message(role="user", content="\n\n".join(parts))]


def read_candidates(reply: Any) -> list[CaseRow]:
    """Raises Refused unless every candidate could be saved as a case."""
    return [CaseRow.parse(_as_row(candidate)) for candidate in _Proposal.parse(reply).candidates]


def _as_row(candidate: _ProposedCase) -> JsonObject:
    return {
        "task": candidate.task,
        "scoringItems": [item.model_dump() for item in candidate.items],
        "persona": candidate.persona,
        "tags": [tag for tag in candidate.tags if tag.strip()],
    }
