from functools import cached_property
from typing import Any

from django.db import models

from evalplatform.agents.config import FrozenImplementation, FrozenTool
from evalplatform.errors import Refused
from evalplatform.fields import JsonText, Line, Text
from evalplatform.llm.messages import ToolDefinition
from evalplatform.teams.models import Owned, ProjectOwned, Secret
from evalplatform.values import JsonObject
from tools.kinds import KINDS


class Persona(ProjectOwned):
    display_name = Line("name")
    description = Text()

    def __str__(self) -> str:
        return self.display_name


class StoreDocument(ProjectOwned):
    """One upload of a store's data. It never changes and outlives the store, as runs and agent versions name it."""

    content = JsonText()


class Store(ProjectOwned):
    display_name = Line("name")
    document = models.ForeignKey(StoreDocument, models.RESTRICT, editable=False, related_name="+")
    collections = JsonText(default=list, editable=False)  # an outline, so that pages need not load the document

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "display_name"], name="unique_store_name")]

    def __str__(self) -> str:
        return self.display_name


def no_parameters() -> JsonObject:
    return {"type": "object", "properties": {}}


class Tool(ProjectOwned):
    display_name = Line("name")
    tool_name = Line("name for the model", max_length=64)
    description = Text(blank=True)
    parameters = JsonText(default=no_parameters)
    default_implementation = models.ForeignKey(
        "ToolImplementation", models.SET_NULL, null=True, blank=True, related_name="+"
    )

    def __str__(self) -> str:
        return self.display_name

    @property
    def definition(self) -> ToolDefinition:
        return ToolDefinition(name=self.tool_name, description=self.description, parameters=self.parameters)

    def freeze(self) -> FrozenTool:
        if self.default_implementation:
            return self.default_implementation.freeze()
        return FrozenTool(id=self.pk, definition=self.definition)


class ToolImplementation(Owned):
    project_path = "tool__project"

    tool = models.ForeignKey(Tool, models.CASCADE, editable=False, related_name="implementations")
    display_name = Line("name")
    kind = models.CharField(max_length=20, choices={name: kind.label for name, kind in KINDS.items()}, editable=False)
    stored_config = JsonText(editable=False)
    secret = models.ForeignKey(Secret, models.RESTRICT, null=True, editable=False, related_name="+")
    store = models.ForeignKey(Store, models.RESTRICT, null=True, editable=False, related_name="implementations")

    class Meta:
        verbose_name = "implementation"

    def __str__(self) -> str:
        return self.display_name

    @cached_property
    def config(self) -> Any:
        return KINDS[self.kind].config.model_validate(self.stored_config)

    @property
    def live(self) -> bool:
        return KINDS[self.kind].live

    def freeze(self) -> FrozenTool:
        """Raises Refused if it names a model that the project no longer lists."""
        try:
            extras, secret_id = self.config.frozen(self)
        except Refused as refusal:
            raise Refused(f"The implementation “{self}” of {self.tool.tool_name} cannot be used. {refusal}") from None
        implementation = FrozenImplementation(
            id=self.pk,
            display_name=self.display_name,
            config=self.stored_config | extras,
            secret_ids=[secret_id] if secret_id else [],
            live=self.live,
        )
        return FrozenTool(id=self.tool_id, definition=self.tool.definition, implementation=implementation)


class TrialSession(ProjectOwned):
    """The store writes of "Try it" and `:execute` calls that share a session id."""

    session_id = Line()
    writes = JsonText(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "session_id"], name="unique_trial_session")]
