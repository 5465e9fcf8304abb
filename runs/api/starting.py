from typing import Literal, Self

from pydantic import model_validator

from evalplatform.api.base import verb
from evalplatform.api.protocol import uploaded_file
from evalplatform.operations.api import OperationReply
from evalplatform.values import Value
from runs.api.evaluations import Evaluations, operation_of
from runs.planning import plan_run
from runs.recorded import import_recorded
from runs.recordings import RecordedOptions
from runs.reports.estimate import Estimate, estimate
from runs.request import RunRequest, RunSettings
from runs.start import start_run


class RecipeConfig(Value):
    type: Literal["evaluate"] = "evaluate"
    evaluation_config: RunSettings


class Recipe(Value):
    recipe_config: RecipeConfig


class EvaluationRequest(RunRequest):
    """The settings, either directly or wrapped in a recipe."""

    type: Literal["evaluate"] = "evaluate"
    recipe: Recipe | None = None

    @model_validator(mode="after")
    def _settings_in_one_place(self) -> Self:
        if self.recipe and (beside := sorted(self.model_fields_set & set(RunSettings.model_fields))):
            name = RunSettings.model_fields[beside[0]].alias
            raise ValueError(f"With a recipe, {name} belongs inside recipe.recipeConfig.evaluationConfig.")
        return self

    def unwrapped(self) -> RunRequest:
        settings = self.recipe.recipe_config.evaluation_config if self.recipe else self
        given = {name: getattr(settings, name) for name in RunSettings.model_fields}
        return RunRequest(display_name=self.display_name, **given)


@verb(Evaluations, "run", detail=False, body=EvaluationRequest, reply=OperationReply)
def start(view: Evaluations, body: EvaluationRequest) -> OperationReply:
    """Start an evaluation. A resend with the same Idempotency-Key header returns the same operation."""
    key = view.request.headers.get("Idempotency-Key")
    return operation_of(start_run(view.actor, body.unwrapped(), idempotency_key=key))


@verb(Evaluations, "estimate", detail=False, body=EvaluationRequest, reply=Estimate)
def estimate_run(view: Evaluations, body: EvaluationRequest) -> Estimate:
    """Check a request and estimate its calls and cost. Nothing is stored."""
    return estimate(plan_run(view.actor, body.unwrapped()))


@verb(Evaluations, "import", detail=False, body=RecordedOptions, reply=OperationReply, upload=True)
def import_conversations(view: Evaluations, options: RecordedOptions) -> OperationReply:
    """Make an evaluation of recorded conversations. Send `scoringItems`, `judge` and `evaluators` as JSON text."""
    return operation_of(import_recorded(view.actor, *uploaded_file(view.request), options))
