"""A model playing the person who talks to the agent."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from evalplatform.llm.caller import Caller
from evalplatform.llm.errors import ModelError
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.targets import Target
from evalplatform.llm.transcripts import pair_calls
from tools.errors import SimulatorFailure

END = "[[END]]"
_ATTEMPTS = 3

_ROLE = """\
You play a person who is talking to an assistant. The messages that you receive are the assistant's.
Write only what this person says next: briefly, in their own words, with no stage directions.
Pursue their goal, and give details when they are asked for. If you do not know something, say so; never invent it.
Do not do the assistant's job, and do not mention that you are playing a part."""
_ENDING = f"When the goal is met, or clearly cannot be, end the conversation by writing {END}."
_NO_PERSONA = "Their goal is what their first message asks for."
_OPENING = "(The conversation begins.)"
_SILENCE = "(The assistant says nothing.)"


class UserTurn(NamedTuple):
    text: str  # may be empty only when `ended`
    ended: bool


class SimulatedUser:
    def __init__(self, caller: Caller, target: Target, persona: str) -> None:
        self.caller = caller
        self.target = target
        self.persona = persona
        self.interactive_tools: Collection[str] = ()  # calls to these are put to the person, who remembers them

    async def reply(self, messages: Sequence[Message]) -> UserTurn:
        """The person's next message. Raises SimulatorFailure or FatalError."""
        text = await self._say(self._prompt(_ENDING, list(self._seen(messages))), may_end=True)
        return UserTurn(text.replace(END, "").strip(), END in text)

    async def answer(self, call: ToolCall, instructions: str, messages: Sequence[Message]) -> str:
        """What the person answers to a call of an interactive tool."""
        task = f"The assistant is now asking you through a form or prompt. Give only your answer.\n{instructions}"
        seen = [*self._seen(messages), ("user", _question(call))]
        return await self._say(self._prompt(task.strip(), seen), may_end=False)

    def _seen(self, messages: Sequence[Message]) -> Iterator[tuple[str, str]]:
        """What the person saw and said, with the roles swapped."""
        asked = {pair.result_step: pair.call for pair in pair_calls(messages)} if self.interactive_tools else {}
        for step, message in enumerate(messages, 1):
            if message.role == "user":
                yield "assistant", message.content
            elif message.role == "assistant":
                yield "user", message.content
            elif (call := asked.get(step)) and call.name in self.interactive_tools and not message.is_error:
                yield "user", _question(call)
                yield "assistant", message.content

    def _prompt(self, task: str, seen: list[tuple[str, str]]) -> list[Message]:
        system = f"{_ROLE}\n{task}\n\nThe person:\n{self.persona or _NO_PERSONA}"
        # Some protocols want the turns to alternate, and to begin and end with the user's.
        turns: list[tuple[Any, str]] = [("user", _OPENING), *(turn for turn in seen if turn[1].strip())]
        if turns[-1][0] != "user":
            turns.append(("user", _SILENCE))
        return [
            Message(role="system", content=system),
            *(
                Message(role=role, content="\n\n".join(text for _, text in run))
                for role, run in groupby(turns, itemgetter(0))
            ),
        ]

    async def _say(self, prompt: list[Message], *, may_end: bool) -> str:
        for _ in range(_ATTEMPTS):
            try:
                reply = await self.caller.ask(self.target, prompt)
            except ModelError as error:
                raise SimulatorFailure(f"The user model failed: {error}") from None
            text = (reply.message.content if may_end else reply.message.content.replace(END, "")).strip()
            if text and reply.stop != "refused":
                return text
        outcome = "refused to play its part" if reply.stop == "refused" else "returned nothing"
        raise SimulatorFailure(f"The user model {outcome}, {_ATTEMPTS} times in a row.")


def _question(call: ToolCall) -> str:
    return f"({call.name}) {call.arguments}"
