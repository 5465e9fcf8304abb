"""What a run freezes besides its cases. It holds the ids of secrets, never their values."""

from pydantic import Field

from evalplatform.agents.config import FrozenTool
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target
from evalplatform.values import Value
from judging.judgments import FrozenEvaluator
from tools.harness import FrozenHarness

RUBRIC = "rubric"
RATINGS = "ratings"
RECORDED = "recorded"  # a score that came with an imported transcript


def evaluator_scorer(evaluator: FrozenEvaluator) -> str:
    return f"evaluator:{evaluator.id}"


class Snapshot(Value):
    """How the conversations are played."""

    system_prompt: str = ""
    models: list[Target]
    tools: list[FrozenTool] = Field(default_factory=list)
    harness: FrozenHarness | None = None
    user_model: Target | None = None
    user_takes_turns: bool = False
    max_user_turns: int = 1
    max_steps: int = 1
    trials: int = 1
    timeout_seconds: float = 900

    @property
    def is_live(self) -> bool:
        return bool(self.harness) or any(tool.implementation and tool.implementation.live for tool in self.tools)

    def secret_ids(self) -> set[int]:
        holders = [*self.models, self.user_model, self.harness]
        of_tools = {pk for tool in self.tools if tool.implementation for pk in tool.implementation.secret_ids}
        return of_tools | {holder.secret_id for holder in holders if holder and holder.secret_id}

    def with_system_prompt(self, steps: list[Message]) -> list[Message]:
        """The whole conversation. Transcripts leave out the agent's prompt, which is the same for every result."""
        if not self.system_prompt:
            return list(steps)
        if steps and steps[0].role == "system":
            return [Message(role="system", content=f"{self.system_prompt}\n\n{steps[0].content}"), *steps[1:]]
        return [Message(role="system", content=self.system_prompt), *steps]


class Scoring(Value):
    """How one judging pass scores them."""

    judge: Target | None = None
    instructions: str = ""
    ratings: bool = False
    evaluators: list[FrozenEvaluator] = Field(default_factory=list)

    @property
    def judges(self) -> list[Target]:
        return [*filter(None, [self.judge]), *(evaluator.judge for evaluator in self.evaluators)]

    def secret_ids(self) -> set[int]:
        return {judge.secret_id for judge in self.judges if judge.secret_id}

    def scorers(self, *, has_items: bool) -> list[str]:
        """The judgments that a completed conversation gets."""
        return [RUBRIC] * has_items + [RATINGS] * self.ratings + list(map(evaluator_scorer, self.evaluators))
