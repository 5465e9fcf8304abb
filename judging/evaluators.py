"""Scoring a conversation with a reusable prompt that picks one label."""

from collections.abc import Sequence
from typing import Any

from evalplatform import jsontext
from evalplatform.llm.caller import Caller
from evalplatform.llm.messages import Message
from evalplatform.values import JsonObject, Value
from judging.asking import Question, ask_judge, closed_object
from judging.judgments import FrozenEvaluator, Judged


class LabelReply(Value):
    reason: str
    judgment: str


async def judge_evaluator(
    caller: Caller, evaluator: FrozenEvaluator, messages: Sequence[Message], metadata: JsonObject, instructions: str
) -> Judged:
    if missing := [key for key in evaluator.data_fields if key not in metadata]:
        return Judged(status="error", error=f"The evaluator needs “{missing[0]}”, which the case's metadata lacks.")
    labels = list(evaluator.judgment_scores)

    def read(data: Any) -> Judged:
        reply = LabelReply.parse(data)
        if reply.judgment not in labels:
            raise ValueError(f"judgment must be one of {jsontext.readable(labels)}")
        return Judged(status="valid", label=reply.judgment, reason=reply.reason)

    brief = (
        f"You judge an AI agent's conversation as follows.\n\n{evaluator.prompt}\n\n"
        'Reply with only a JSON object, like {"reason": "a short explanation", "judgment": "a label"}. '
        f"The labels are {jsontext.readable(labels)}."
    )
    fields = [f"{title or key}:\n{_as_text(metadata[key])}" for key, title in evaluator.data_fields.items()]
    closing = "\n\n".join([*fields, "Give your judgment."])
    schema = closed_object(reason={"type": "string"}, judgment={"type": "string", "enum": labels})
    question = Question(brief, instructions, messages, closing, schema, read, _hidden_steps(evaluator, messages))
    return await ask_judge(caller, evaluator.judge, question)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else jsontext.readable(value)


def _hidden_steps(evaluator: FrozenEvaluator, messages: Sequence[Message]) -> set[int]:
    roles = dict(enumerate((message.role for message in messages), 1))
    system = {step for step, role in roles.items() if role == "system"}
    shown = set(roles) if evaluator.is_multiturn else set(_last_exchange(list(roles.values())))
    return set(roles) - (shown | system if evaluator.include_conversation_system else shown - system)


def _last_exchange(roles: Sequence[str]) -> range:
    """The steps of the last user message that was answered, and of its answer."""
    end = max((step for step, role in enumerate(roles, 1) if role in ("assistant", "tool")), default=len(roles))
    start = max((step for step, role in enumerate(roles[:end], 1) if role == "user"), default=1)
    return range(start, end + 1)
