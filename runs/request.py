"""The request that starts a run. Admin, API and command line all build this."""

from typing import Literal, Self

from pydantic import Field, model_validator

from evalplatform import limits
from evalplatform.llm.targets import InferenceConfig, ModelIdentifier, ModelSpec
from evalplatform.values import Body, Id, JsonObject, Name, Value
from tools.harness import HarnessConfig

DEFAULT_PARALLEL_RUNS = 16


class DatasetChoice(Value):
    dataset_id: Id


class WorkflowChoice(Body):
    workflow_id: Id
    inputs: JsonObject = Field(default_factory=dict)


class EvaluatorChoice(Value):
    evaluator_id: Id


class ImplementationChoice(Value):
    tool_implementation_id: Id


class JudgeChoice(ModelSpec):
    instructions: str = ""
    ratings: bool = False

    @property
    def model(self) -> ModelSpec:
        return ModelSpec(model_identifier=self.model_identifier, inference_config=self.inference_config)


class AgenticConfig(Body):
    tool_implementations: list[ImplementationChoice] = Field(default_factory=list)
    user_model_spec: ModelSpec | None = None
    max_user_turns: int = Field(10, ge=1, le=limits.USER_TURNS)
    max_steps: int = Field(20, ge=1, le=limits.STEPS)
    simulate_user_without_tools: bool = False
    harness: HarnessConfig | None = None


class RunSettings(Body):
    agent_id: Id | None = None
    dataset: DatasetChoice | None = None
    case_ids: list[Id] | None = Field(None, max_length=limits.RESULTS_PER_RUN)
    workflow: WorkflowChoice | None = None
    models: list[ModelSpec] = Field(default_factory=list)
    model_identifier: ModelIdentifier | None = None
    inference_config: InferenceConfig | None = None
    judge: JudgeChoice | None = None
    evaluators: list[EvaluatorChoice] = Field(default_factory=list)
    agentic_inference_config: AgenticConfig = Field(default_factory=AgenticConfig)
    trials: int = Field(1, ge=1, le=limits.TRIALS_PER_RUN)
    parallel_runs: int | None = Field(None, ge=1, le=limits.PARALLEL_RUNS)
    timeout_seconds: float = Field(900, ge=1, le=limits.TIMEOUT_SECONDS)
    budget_usd: float | None = Field(None, gt=0)
    evaluation_type: Literal["single_model"] | None = None
    generate_failure_modes: bool = False

    @model_validator(mode="after")
    def _one_way_to_name_models(self) -> Self:
        if self.models and (self.model_identifier or self.inference_config):
            raise ValueError("Give either models, or one modelIdentifier with its inferenceConfig.")
        if self.model_identifier:
            config = self.inference_config or InferenceConfig()
            self.models = [ModelSpec(model_identifier=self.model_identifier, inference_config=config)]
            self.model_identifier = self.inference_config = None
        return self


class RunRequest(RunSettings):
    display_name: Name | None = None
