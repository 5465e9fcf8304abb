"""The texts of an agent that a model may rewrite, each under the name that the model knows it by."""

from collections.abc import Container, Mapping

from evalplatform.agents.config import AgentConfig, FrozenTool, FrozenWorkflow

SYSTEM_PROMPT = "system prompt"


def parts_of(config: AgentConfig, workflow_ids: Container[int] | None = None) -> dict[str, str]:
    """With `workflow_ids`, the other workflows are left out."""
    workflows = [each for each in config.workflows if workflow_ids is None or each.id in workflow_ids]
    return {
        SYSTEM_PROMPT: config.system_prompt,
        **{_tool_part(tool): tool.definition.description for tool in config.tools},
        **{_workflow_part(workflow): workflow.instructions for workflow in workflows},
    }


def whole_text(config: AgentConfig) -> str:
    return "\n".join(parts_of(config).values())


def rewritten(config: AgentConfig, edits: Mapping[str, str]) -> AgentConfig:
    return AgentConfig(
        system_prompt=edits.get(SYSTEM_PROMPT, config.system_prompt),
        tools=[tool.described(edits.get(_tool_part(tool), tool.own_description)) for tool in config.tools],
        workflows=[
            workflow.model_copy(update={"instructions": edits.get(_workflow_part(workflow), workflow.instructions)})
            for workflow in config.workflows
        ],
    )


def _tool_part(tool: FrozenTool) -> str:
    return f"description of {tool.definition.name}"


def _workflow_part(workflow: FrozenWorkflow) -> str:
    return f"instructions of workflow {workflow.id}"
