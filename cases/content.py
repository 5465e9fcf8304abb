"""What a case asks and how it is scored: the part that a run freezes."""

import hashlib
import json

from pydantic import Field

from evalplatform.llm.messages import Message
from evalplatform.values import JsonObject, Value
from judging.items import ScoringItem


class CaseContent(Value):
    messages: list[Message]
    scoring_items: list[ScoringItem] = Field(default_factory=list)
    persona: str = ""
    metadata: JsonObject = Field(default_factory=dict)

    @property
    def opening(self) -> list[Message]:
        """The messages up to and including the first user message."""
        first = next(position for position, message in enumerate(self.messages) if message.role == "user")
        return self.messages[: first + 1]

    @property
    def task(self) -> str:
        return self.opening[-1].content

    def with_shared_persona(self, description: str) -> CaseContent:
        return self.model_copy(update={"persona": f"{description}\n\n{self.persona}".strip()})

    def fingerprint(self) -> str:
        """Equal for cases that a comparison may pair."""
        return hashlib.blake2b(json.dumps(self.stored(), sort_keys=True).encode(), digest_size=16).hexdigest()
