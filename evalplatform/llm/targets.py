"""How a request names a model, and the frozen form that a worker calls."""

from typing import Annotated, Literal

from pydantic import Field

from evalplatform.values import Body, Name, Value

Protocol = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
ReasoningLevel = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

MAX_NEW_TOKENS = 10_000_000
HIGHEST_RATE = 1_000_000

_Rate = Annotated[float, Field(ge=0, le=HIGHEST_RATE)]


class ModelIdentifier(Value):
    model_type: Name
    model_name: Name


class InferenceConfig(Value):
    reasoning_level: ReasoningLevel | None = None
    inference_temperature: float | None = Field(None, ge=0, le=2)
    max_new_tokens: int | None = Field(None, ge=1, le=MAX_NEW_TOKENS)


class ModelSpec(Body):
    model_identifier: ModelIdentifier
    inference_config: InferenceConfig = Field(default_factory=InferenceConfig)


class Rates(Value):
    """US dollars for a million tokens."""

    input: _Rate
    output: _Rate
    cached_input: _Rate | None = None
    cache_write: _Rate | None = None


class PriceTier(Rates):
    """Applies to the whole of a call with more than `above` input tokens."""

    above: int


class Price(Rates):
    tiers: tuple[PriceTier, ...] = ()  # in rising order


class Target(ModelSpec):
    """Everything needed to call one model, except its key."""

    protocol: Protocol
    base_url: str
    api_model_name: str
    secret_id: int | None = None  # negative for a key that only the starting process holds
    supports_tools: bool = True
    can_play_user: bool = True
    stand_in: bool = False
    price: Price | None = None  # None when unknown

    @property
    def label(self) -> str:
        level = self.inference_config.reasoning_level
        notes = [note for note in (level, "stand-in" if self.stand_in else None) if note]
        return self.model_identifier.model_name + (f" ({', '.join(notes)})" if notes else "")

    @property
    def spec(self) -> ModelSpec:
        return ModelSpec(model_identifier=self.model_identifier, inference_config=self.inference_config)
