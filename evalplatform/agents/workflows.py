"""Saved workflows: instructions with typed inputs. Saving one publishes the agent's next version."""

from evalplatform import jsontext
from evalplatform.agents.changes import WorkflowBody, with_workflow, without_workflow
from evalplatform.agents.config import FrozenWorkflow
from evalplatform.agents.models import Agent, Workflow
from evalplatform.agents.versions import publish_edit
from evalplatform.errors import Refused
from evalplatform.schemas import Schema
from evalplatform.teams.access import Actor
from evalplatform.values import JsonObject


def workflow_task(workflow: FrozenWorkflow, inputs: JsonObject) -> str:
    """What the agent is asked to do. The instructions are not a template: the inputs follow them as data."""
    if workflow.input_schema and (problem := Schema(workflow.input_schema).first_problem(inputs)):
        raise Refused(f"The inputs do not fit the workflow “{workflow.display_name}”: {problem}", "workflow.inputs")
    if not inputs:
        return workflow.instructions
    return f"{workflow.instructions}\n\nInputs:\n{jsontext.readable(inputs, indent=2)}"


def save_workflow(actor: Actor, agent: Agent, body: WorkflowBody, workflow_id: int | None = None) -> Workflow:
    version = publish_edit(
        actor,
        agent,
        lambda config: with_workflow(agent, config, workflow_id, body),
        rationale=f"{'Changed' if workflow_id else 'Added'} the workflow “{body.display_name}”.",
    )
    return agent.workflows.get(pk=workflow_id or version.config.workflows[-1].id)


def remove_workflow(actor: Actor, workflow: Workflow) -> None:
    rationale = f"Removed the workflow “{workflow}”."
    publish_edit(actor, workflow.agent, lambda config: without_workflow(config, workflow.pk), rationale=rationale)
