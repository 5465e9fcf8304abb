"""What an agent version holds: its own copy of everything that shapes the agent's behaviour."""

from pydantic import Field

from evalplatform.llm.messages import ToolDefinition
from evalplatform.values import JsonObject, Value


class FrozenImplementation(Value):
    id: int
    display_name: str
    config: JsonObject  # read by the tools app; holds no secret
    secret_ids: list[int] = Field(default_factory=list)
    live: bool = False  # it reaches a real service

    @property
    def kind(self) -> str:
        return self.config["type"]


class FrozenTool(Value):
    id: int
    definition: ToolDefinition
    implementation: FrozenImplementation | None = None


class FrozenWorkflow(Value):
    id: int
    display_name: str
    instructions: str
    input_schema: JsonObject | None = None


class AgentConfig(Value):
    system_prompt: str = ""
    tools: list[FrozenTool] = Field(default_factory=list)
    workflows: list[FrozenWorkflow] = Field(default_factory=list)
