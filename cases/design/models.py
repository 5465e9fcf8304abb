from functools import cached_property

from django.db import models

from evalplatform.fields import JsonText
from evalplatform.teams.models import Owned
lazy from cases.rows import CaseRow


class Candidate(Owned):
    """A case that a model has proposed. It waits here, outside the library, until a curator accepts or drops it."""

    project_path = "dataset__project"
    agent_path = "dataset__agent"

    dataset = models.ForeignKey("cases.Dataset", models.CASCADE, related_name="candidates")
    conversation = models.ForeignKey("agents.Conversation", models.CASCADE, related_name="candidates")
    stored_row = JsonText()
    # The dataset is searched for near-duplicates once. Pages then look only at what that found, and at newer cases.
    similar_case_ids = JsonText(default=list)
    last_compared_case_id = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return self.task[:80]

    @cached_property
    def row(self) -> CaseRow:
        return CaseRow.model_validate(self.stored_row)

    @property
    def task(self) -> str:
        return self.row.content().task
