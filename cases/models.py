from collections.abc import Iterator, Sequence
from functools import cached_property

from django.db import models

from cases.content import CaseContent
from cases.design.models import Candidate as Candidate
from evalplatform.fields import JsonText, Line, Text
from evalplatform.teams.models import Owned, ProjectOwned


def batches[T](values: Sequence[T], size: int = 20_000) -> Iterator[Sequence[T]]:
    """Few enough at a time for one query's parameters."""
    return (values[start : start + size] for start in range(0, len(values), size))


class Dataset(ProjectOwned):
    agent_path = "agent"

    display_name = Line("name")
    agent = models.ForeignKey("agents.Agent", models.CASCADE, null=True, blank=True, related_name="datasets")

    def __str__(self) -> str:
        return self.display_name

    @property
    def is_agents_own(self) -> bool:
        """Whether it is the one that was made with its agent."""
        return bool(self.agent_id) and not Dataset.objects.filter(agent=self.agent_id, pk__lt=self.pk).exists()


class Tag(ProjectOwned):
    name = Line()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="unique_tag_name")]

    def __str__(self) -> str:
        return self.name


class Case(Owned):
    project_path = "dataset__project"
    agent_path = "dataset__agent"

    dataset = models.ForeignKey(Dataset, models.CASCADE, related_name="cases")
    shared_persona = models.ForeignKey("tools.Persona", models.RESTRICT, null=True, blank=True, related_name="+")
    source = models.ForeignKey("agents.Conversation", models.SET_NULL, null=True, editable=False, related_name="cases")
    tags = models.ManyToManyField(Tag, blank=True, related_name="cases")

    # Derived from the content by `set_content`, so that lists and the start of a run parse no JSON.
    fingerprint = models.CharField(max_length=32, editable=False)
    item_count = models.PositiveSmallIntegerField("items", editable=False)
    judged_item_count = models.PositiveSmallIntegerField(editable=False)
    task = Text(editable=False)
    search_text = Text(editable=False)  # folded here, because SQLite folds only ASCII

    stored_content = JsonText(editable=False)
    exported_tools = JsonText(null=True, editable=False)  # a row's own `tools`: kept for export, never sent

    def __str__(self) -> str:
        return self.task[:80]

    @cached_property
    def content(self) -> CaseContent:
        return CaseContent.model_validate(self.stored_content)

    @property
    def plain_task(self) -> str | None:
        """The task, if the case's messages are nothing more than that."""
        first, *others = self.stored_content["messages"]
        return None if others or not first.get("content", "").strip() else first["content"]

    def set_content(self, content: CaseContent) -> None:
        self.content = content
        self.stored_content = content.stored()
        self.fingerprint = content.fingerprint()
        self.item_count = len(content.scoring_items)
        self.judged_item_count = sum(item.check is None for item in content.scoring_items)
        self.task = content.task
        texts = [*(message.content for message in content.opening), *(item.text for item in content.scoring_items)]
        self.search_text = "\n".join([*texts, content.persona, *map(str, content.metadata.values())]).casefold()


def with_case_count(queryset: models.QuerySet) -> models.QuerySet:
    """Datasets or tags, each with its `case_count`."""
    return queryset.annotate(case_count=models.Count("cases"))
