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
    library_description: str | None = None  # kept only while the agent describes the tool in its own words

    def described(self, description: str | None) -> FrozenTool:
        """This tool with the agent's own description, or with the library's for None."""
        original = self.definition.description if self.library_description is None else self.library_description
        own = original if description is None else description
        definition = self.definition.model_copy(update={"description": own})
        return self.model_copy(
            update={"definition": definition, "library_description": None if own == original else original}
        )

    @property
    def own_description(self) -> str | None:
        return None if self.library_description is None else self.definition.description


class FrozenWorkflow(Value):
    id: int
    display_name: str
    instructions: str
    input_schema: JsonObject | None = None


class AgentConfig(Value):
    system_prompt: str = ""
    tools: list[FrozenTool] = Field(default_factory=list)
    workflows: list[FrozenWorkflow] = Field(default_factory=list)

    def secret_ids(self) -> set[int]:
        return {pk for tool in self.tools if tool.implementation for pk in tool.implementation.secret_ids}
