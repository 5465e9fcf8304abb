from functools import cached_property

from django.conf import settings
from django.db import models

from evalplatform.agents.config import AgentConfig
from evalplatform.fields import JsonText, Line, Text
from evalplatform.teams.models import Owned, ProjectOwned, Secret


class Agent(ProjectOwned):
    agent_path = "pk"

    display_name = Line("name")
    editors = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="+")
    production = models.ForeignKey("AgentVersion", models.SET_NULL, null=True, editable=False, related_name="+")

    def __str__(self) -> str:
        return self.display_name


class AgentVersion(Owned):
    """A draft while `number` is null. Once published it never changes."""

    project_path = "agent__project"
    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField(null=True)
    base = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")
    stored_config = JsonText()
    secrets = models.ManyToManyField(Secret, related_name="+")
    rationale = Text(blank=True)
    evidence = JsonText(default=list)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField("created", auto_now_add=True)

    class Meta:
        verbose_name = "version"
        constraints = [models.UniqueConstraint(fields=["agent", "number"], name="unique_version_number")]

    def __str__(self) -> str:
        return f"Draft {self.pk}" if self.is_draft else f"Version {self.number}"

    @property
    def is_draft(self) -> bool:
        return self.number is None

    @cached_property
    def config(self) -> AgentConfig:
        return AgentConfig.model_validate(self.stored_config)


class Workflow(Owned):
    """Gives a workflow one id across versions. Runs read the copy in the production version's config."""

    project_path = "agent__project"
    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="workflows")
    display_name = Line("name")
    instructions = Text()
    input_schema = JsonText(null=True, blank=True)

    def __str__(self) -> str:
        return self.display_name


class Conversation(ProjectOwned):
    """A chat, or a conversation recorded elsewhere."""

    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="conversations")
    version = models.ForeignKey(AgentVersion, models.SET_NULL, null=True, related_name="+")
    display_name = Line("name")
    running = models.BooleanField(default=False)
    messages = JsonText(default=list)
    metadata = JsonText(default=dict)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")

    def __str__(self) -> str:
        return self.display_name


class Feedback(Owned):
    project_path = "conversation__project"

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="feedback")
    step = models.PositiveIntegerField()  # of the reply, counting every message from 1
    positive = models.BooleanField()
    comment = Text(blank=True)
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField("created", auto_now_add=True)

    class Meta:
        verbose_name_plural = "feedback"

    def __str__(self) -> str:
        return f"Feedback on step {self.step}"
