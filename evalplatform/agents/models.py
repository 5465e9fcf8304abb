from functools import cached_property

from django.conf import settings
from django.db import models

from evalplatform.agents.config import AgentConfig, FrozenWorkflow
from evalplatform.fields import JsonText, Line, Text
from evalplatform.llm.messages import Message
from evalplatform.operations.models import ACTIVE, Operation
from evalplatform.teams.models import Owned, ProjectOwned, Secret


class Agent(ProjectOwned):
    agent_path = "pk"

    display_name = Line("name")
    editors = models.ManyToManyField(settings.AUTH_USER_MODEL, blank=True, related_name="+")
    production = models.ForeignKey("AgentVersion", models.SET_NULL, null=True, editable=False, related_name="+")

    def __str__(self) -> str:
        return self.display_name

    @property
    def config(self) -> AgentConfig:
        """The production version's."""
        return self.production.config if self.production else AgentConfig()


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
    edited_at = models.DateTimeField(null=True)  # when a draft's config last changed, if it has
    published_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    published_at = models.DateTimeField(null=True)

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


class InProduction(models.Manager["Workflow"]):
    def get_queryset(self) -> models.QuerySet[Workflow]:
        return super().get_queryset().filter(in_production=True)


class Workflow(Owned):
    """Gives a workflow one id across versions. Runs read the copy in the production version's config."""

    project_path = "agent__project"
    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="workflows")
    display_name = Line("name")
    instructions = Text()
    input_schema = JsonText(null=True, blank=True)
    # A row outlives its removal, and precedes its draft's publishing, so that a rollback brings its evaluations back.
    in_production = models.BooleanField(default=True, editable=False)

    objects = InProduction()
    of_any_version = models.Manager()

    def __str__(self) -> str:
        return self.display_name

    def freeze(self) -> FrozenWorkflow:
        return FrozenWorkflow(
            id=self.pk, display_name=self.display_name, instructions=self.instructions, input_schema=self.input_schema
        )


class Conversation(ProjectOwned):
    """A chat, or a conversation recorded elsewhere."""

    agent_path = "agent"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="conversations")
    version = models.ForeignKey(AgentVersion, models.SET_NULL, null=True, related_name="+")
    display_name = Line("name")
    running = models.BooleanField(default=False)  # as its recorder reported; `is_running` also covers chats
    # A chat's latest turn. Not a foreign key, because the operations app depends on this one.
    turn_id = models.BigIntegerField(null=True, editable=False)
    message_count = models.PositiveIntegerField("messages", default=0, editable=False)
    size = models.PositiveBigIntegerField(default=0, editable=False)  # in characters, so that lists need not load it
    created_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+")
    metadata = JsonText(default=dict)
    chat = JsonText(null=True, editable=False)  # what a chat carries from turn to turn; null for a recording
    messages = JsonText(default=list)

    def __str__(self) -> str:
        return self.display_name

    @cached_property
    def steps(self) -> list[Message]:
        return [Message.model_validate(message) for message in self.messages]

    def set_steps(self, steps: list[Message]) -> None:
        self.steps = steps
        self.messages = [message.stored() for message in steps]
        self.message_count = len(steps)
        self.size = sum(len(step.content) + sum(len(call.arguments) for call in step.tool_calls) for step in steps)

    def is_reply(self, step: int) -> bool:
        return 1 <= step <= len(self.steps) and self.steps[step - 1].role == "assistant"

    @property
    def is_chat(self) -> bool:
        return self.turn_id is not None

    @cached_property
    def is_running(self) -> bool:
        """A chat runs exactly as long as its turn's operation, so nothing has to remember to clear a flag."""
        return self.running or (self.is_chat and _active_operations().filter(pk=self.turn_id).exists())


def with_running(conversations: models.QuerySet) -> models.QuerySet:
    """Work out `is_running` in the same query."""
    in_turn = models.Exists(_active_operations().filter(pk=models.OuterRef("turn_id")))
    return conversations.annotate(is_running=models.Q(running=True) | models.Q(in_turn))


def _active_operations() -> models.QuerySet:
    return Operation.objects.filter(status__in=ACTIVE)


def feedback_of_row(thumb: str) -> models.QuerySet:
    """For a subquery in a list of conversations. `thumb` is "up" or "down"."""
    return Feedback.objects.filter(conversation=models.OuterRef("pk"), positive=thumb == "up")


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

    def get_absolute_url(self) -> str:
        return f"{Conversation(pk=self.conversation_id).get_absolute_url()}#step-{self.step}"
