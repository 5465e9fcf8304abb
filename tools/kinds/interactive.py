"""A tool that puts a question to the person, here the simulated user."""

from typing import TYPE_CHECKING, Literal

from evalplatform.values import JsonObject
from tools.errors import ToolFailure
from tools.kinds.base import Answerer, Invocation, KindConfig

if TYPE_CHECKING:
    from tools.toolbox import ToolSession


class InteractiveConfig(KindConfig):
    type: Literal["interactive"]
    instructions: str | None = None


class Interactive(Answerer):
    def configure(self, config: JsonObject) -> None:
        self.instructions = InteractiveConfig.model_validate(config).instructions or ""

    async def answer(self, session: ToolSession, invocation: Invocation) -> str:
        if session.user is None:
            raise ToolFailure(f"The simulated user answers {self.definition.name}, so it needs a user model.")
        return await session.user.answer(invocation.call, self.instructions, invocation.messages)
