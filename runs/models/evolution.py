"""What self-evolution keeps. The values inside the JSON columns are defined in runs/evolution."""

from django.db import models

from evalplatform.agents.models import Agent, AgentVersion
from evalplatform.fields import JsonText, Line, Text
from evalplatform.operations.models import Operation
from evalplatform.teams.models import Owned
from runs.models.runs import Run


class FailureAnalysis(models.Model):
    """The newest grouping of a run's failures."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="+")
    operation = models.ForeignKey(Operation, models.SET_NULL, null=True, related_name="+")
    revision = models.PositiveIntegerField()  # the run's, when its failures were picked
    model_label = Text(blank=True)
    note = Text(blank=True)
    modes = JsonText(default=list)


class Proposal(models.Model):
    """How a model came to write a version, and everything that it was shown."""

    version = models.OneToOneField(AgentVersion, models.CASCADE, primary_key=True, related_name="+")
    model_label = Text()
    note = Text(blank=True)
    stored_origin = JsonText(default=dict)
    stored_seen = JsonText(default=dict)


class DraftCheck(Owned):
    """A draft against production. Its verdicts are read from its runs, so they follow reviews and retries."""

    project_path = "agent__project"
    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    draft = models.ForeignKey(AgentVersion, models.CASCADE, related_name="+")
    production = models.ForeignKey(AgentVersion, models.CASCADE, related_name="+")
    operation = models.ForeignKey(Operation, models.CASCADE, related_name="+")
    config_digest = Line()  # of the draft as it was checked
    stored_findings = JsonText(default=dict)
    stored_plan = JsonText(default=dict)  # holds the cases, and is emptied once they have been run
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Check {self.pk}"


class Improvement(Owned):
    """Rounds of proposing and measuring. It may end in a draft, and never publishes one."""

    project_path = "agent__project"
    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="+")
    base = models.ForeignKey(AgentVersion, models.CASCADE, related_name="+")
    draft = models.ForeignKey(AgentVersion, models.SET_NULL, null=True, related_name="+")  # the best so far
    operation = models.ForeignKey(Operation, models.CASCADE, related_name="+")
    stored_progress = JsonText(default=dict)
    stored_plan = JsonText(default=dict)  # what a worker needs to resume it, emptied when it has finished
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"Improvement {self.pk}"
