"""A case as the API and files give it."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from cases.content import CaseContent
from evalplatform import jsontext, limits
from evalplatform.fields import storable
from evalplatform.llm.messages import Message
from evalplatform.llm.transcripts import OpenAiMessages
from evalplatform.values import Body, Id, JsonObject, Name, Value
from judging.items import ScoringItems

PERSONA_KEY = "user_persona"

TagName = Annotated[Name, Field(coerce_numbers_to_str=True), AfterValidator(storable)]


class SharedPersona(Value):
    """A reusable persona by name. With its description it can be made in a project that lacks it."""

    display_name: Name
    description: str | None = None


class CaseRow(Body):
    task: str | None = None
    messages: OpenAiMessages | None = None
    scoring_items: ScoringItems = Field(default_factory=list)
    tags: list[TagName] = Field(default_factory=list, max_length=limits.TAGS_PER_CASE)
    persona: str | None = Field(None, description=f"The simulated user's goal. Defaults to metadata.{PERSONA_KEY}.")
    persona_id: Id | None = None
    shared_persona: SharedPersona | None = None
    metadata: JsonObject = Field(default_factory=dict)
    tools: list[Any] | None = Field(None, description="Kept for export and never sent to a model.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.task is not None and self.messages is not None:
            raise ValueError("Give a task or messages, not both.")
        if self.messages is None and not (self.task or "").strip():
            raise ValueError("A case needs a task or messages.")
        if self.messages is not None and not any(message.role == "user" for message in self.messages):
            raise ValueError("The messages must include one from the user.")
        if self.persona_id and self.shared_persona:
            raise ValueError("Give personaId or sharedPersona, not both.")
        return self

    def content(self) -> CaseContent:
        persona = (self.metadata.get(PERSONA_KEY) or "") if self.persona is None else self.persona
        return CaseContent(
            messages=self.messages or [Message(role="user", content=self.task or "")],
            scoring_items=self.scoring_items,
            persona=persona if isinstance(persona, str) else jsontext.readable(persona, indent=2),
            metadata=self.metadata,
        )
