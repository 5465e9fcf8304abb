from django.db import models

from evalplatform.errors import Refused
from evalplatform.fields import JsonText, Line, Text
from evalplatform.llm import catalog
from evalplatform.llm.targets import ModelSpec
from evalplatform.teams.access import Actor
from evalplatform.teams.models import ProjectOwned
from judging.judgments import FrozenEvaluator


class Evaluator(ProjectOwned):
    display_name = Line("name")
    description = Text(blank=True)
    prompt = Text()
    judgment_scores = JsonText()
    data_fields = JsonText(default=dict)
    include_conversation_system = models.BooleanField(default=True)
    is_multiturn = models.BooleanField(default=True)
    stored_judge = JsonText()

    def __str__(self) -> str:
        return self.display_name

    @property
    def judge(self) -> ModelSpec:
        return ModelSpec.model_validate(self.stored_judge)

    @property
    def labels(self) -> list[tuple[str, str]]:
        """Each label with its score, as a person would type it."""
        return [(label, str(score).removesuffix(".0")) for label, score in self.judgment_scores.items()]

    @property
    def fields_shown(self) -> list[tuple[str, str]]:
        return list(self.data_fields.items())

    def freeze(self, actor: Actor) -> FrozenEvaluator:
        try:
            judge = catalog.resolve(actor, self.judge, "evaluators")
        except Refused as error:
            raise Refused(f"The evaluator “{self}” has no judge. {error}", "evaluators") from None
        return FrozenEvaluator(
            id=self.pk,
            display_name=self.display_name,
            prompt=self.prompt,
            judgment_scores=self.judgment_scores,
            data_fields=self.data_fields,
            include_conversation_system=self.include_conversation_system,
            is_multiturn=self.is_multiturn,
            judge=judge,
        )
