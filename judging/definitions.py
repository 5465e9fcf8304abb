"""An evaluator as a user defines it, in the admin or the API."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from evalplatform import limits
from evalplatform.llm import catalog
from evalplatform.llm.targets import InferenceConfig, ModelIdentifier, ModelSpec
from evalplatform.teams.access import Actor
from evalplatform.values import Body, Name, Value
from judging.models import Evaluator

JUDGE_FIELDS = ("model_identifier", "inference_config")
LabelScore = Annotated[float, Field(strict=True, ge=-limits.LABEL_SCORE, le=limits.LABEL_SCORE)]


class EvaluatorParams(Body):
    evaluator_type: Literal["judge"] = "judge"
    prompt: str
    judgment_scores: dict[str, LabelScore] = Field(max_length=limits.LABELS_PER_EVALUATOR)
    data_fields: dict[str, str] = Field(default_factory=dict)
    include_conversation_system: bool = True
    is_multiturn: bool = True
    model_identifier: ModelIdentifier | None = None
    inference_config: InferenceConfig | None = None

    @field_validator("prompt")
    @classmethod
    def _says_something(cls, prompt: str) -> str:
        if not prompt.strip():
            raise ValueError("Say what the judge should decide.")
        return prompt

    @field_validator("judgment_scores")
    @classmethod
    def _tell_apart(cls, scores: dict[str, float]) -> dict[str, float]:
        if not all(label.strip() and len(label) <= limits.NAME_LENGTH for label in scores):
            raise ValueError(f"A label needs 1 to {limits.NAME_LENGTH} characters.")
        if len(set(scores.values())) < 2:
            raise ValueError("Give at least two labels with different scores.")
        return scores


class EvaluatorBody(Value):
    display_name: Name
    description: str | None = None
    params: EvaluatorParams
    model_identifier: ModelIdentifier | None = None
    inference_config: InferenceConfig | None = None

    @model_validator(mode="after")
    def _names_one_judge(self) -> Self:
        for name in JUDGE_FIELDS:
            inside, beside = getattr(self.params, name), getattr(self, name)
            if inside and beside and inside != beside:
                raise ValueError(f"{to_camel(name)} differs inside and beside params. Give it once.")
        if not (self.params.model_identifier or self.model_identifier):
            raise ValueError("Name the judge in modelIdentifier, inside or beside params.")
        return self

    @property
    def judge(self) -> ModelSpec:
        given = {name: getattr(self.params, name) or getattr(self, name) for name in JUDGE_FIELDS}
        return ModelSpec.model_validate({name: value for name, value in given.items() if value})


def save_evaluator(actor: Actor, evaluator: Evaluator, body: EvaluatorBody) -> None:
    actor.require(Evaluator.write_role)
    catalog.resolve(actor, body.judge, "modelIdentifier" if body.model_identifier else "params.modelIdentifier")
    evaluator.project = actor.project
    evaluator.display_name = body.display_name
    evaluator.description = body.description or ""
    evaluator.prompt = body.params.prompt
    evaluator.judgment_scores = body.params.judgment_scores
    evaluator.data_fields = body.params.data_fields
    evaluator.include_conversation_system = body.params.include_conversation_system
    evaluator.is_multiturn = body.params.is_multiturn
    evaluator.stored_judge = body.judge.stored()
    evaluator.save()
