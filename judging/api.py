from datetime import datetime
from typing import Any

from django_filters import CharFilter, FilterSet
from pydantic.alias_generators import to_camel

from evalplatform.api.base import Resource
from evalplatform.values import Value
from judging.definitions import JUDGE_FIELDS, EvaluatorBody, EvaluatorParams, save_evaluator
from judging.models import Evaluator


class EvaluatorReply(Value):
    id: int
    display_name: str
    description: str
    params: EvaluatorParams
    created_at: datetime


class EvaluatorFilters(FilterSet):
    displayName = CharFilter("display_name")


class Evaluators(Resource):
    """Reusable prompts that give a conversation one label. A PATCH may name only some of `params`."""

    path = collection = "evaluators"
    model = Evaluator
    body = EvaluatorBody
    reply = EvaluatorReply
    filterset = EvaluatorFilters

    def present(self, obj: Evaluator) -> EvaluatorReply:
        params = EvaluatorParams(
            prompt=obj.prompt,
            judgment_scores=obj.judgment_scores,
            data_fields=obj.data_fields,
            include_conversation_system=obj.include_conversation_system,
            is_multiturn=obj.is_multiturn,
            **dict(obj.judge),
        )
        return EvaluatorReply(
            id=obj.pk,
            display_name=obj.display_name,
            description=obj.description,
            params=params,
            created_at=obj.created_at,
        )

    def merge(self, current: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(params := changes.get("params", {}), dict):
            return current | changes
        replaced = changes.keys() & set(map(to_camel, JUDGE_FIELDS))
        kept = {name: value for name, value in current["params"].items() if name not in replaced}
        return current | changes | {"params": kept | params}

    def save(self, obj: Evaluator, body: EvaluatorBody) -> None:
        save_evaluator(self.actor, obj, body)
