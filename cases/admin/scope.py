"""Which cases a page is about, as its address says."""

from dataclasses import dataclass
from typing import Any, Literal, Self
from urllib.parse import urlencode

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from pydantic import Field

from cases import library
from cases.models import Case, Dataset
from cases.tables import ExportFormat
from evalplatform.admin.site import PROJECT_FIELD, AdminRequest
from evalplatform.agents.models import Agent
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Project
from evalplatform.values import Id, Value


def address(page: str, project: Project, /, **query: Any) -> str:
    """Of a page that has no object to tell its project by."""
    given = {name: value for name, value in query.items() if value}
    return f"{reverse(f'admin:cases_case_{page}')}?{urlencode({PROJECT_FIELD: project.slug, **given})}"


def way_back(request: AdminRequest, default: str) -> str:
    """The list that the user came from, with its filters and page."""
    back = request.POST.get("back") or request.GET.get("back", "")
    return back if back.startswith("/") and url_has_allowed_host_and_scheme(back, None) else default


class ListQuery(Value):
    q: str = ""
    tag: Id | Literal["none"] | None = None
    dataset: Id | None = None
    agent: Id | None = None
    grouped: bool = False
    page: int = Field(1, ge=1)
    format: ExportFormat = "csv"

    @classmethod
    def of(cls, request: AdminRequest) -> Self:
        return cls.parse({name: value for name, value in request.GET.items() if value and name in cls.model_fields})

    def narrow(self, cases: QuerySet[Case]) -> QuerySet[Case]:
        if self.dataset:
            cases = cases.filter(dataset=self.dataset)
        if self.tag:
            cases = cases.filter(tags=None if self.tag == "none" else self.tag)
        return library.search(cases, self.q)


@dataclass(frozen=True)
class Scope:
    """The cases of an agent, of a dataset, or of the whole project."""

    actor: Actor
    owner: Agent | Dataset | None = None

    @classmethod
    def of(cls, actor: Actor, query: ListQuery) -> Self:
        if query.agent:
            return cls(actor, get_object_or_404(actor.visible(Agent), pk=query.agent))
        return cls(actor, get_object_or_404(actor.visible(Dataset), pk=query.dataset) if query.dataset else None)

    @property
    def cases(self) -> QuerySet[Case]:
        return Case.objects.filter(dataset__in=self.datasets)

    @property
    def datasets(self) -> QuerySet[Dataset]:
        datasets = self.actor.visible(Dataset)
        if isinstance(self.owner, Agent):
            return datasets.filter(agent=self.owner)
        return datasets.filter(pk=self.owner.pk) if self.owner else datasets

    @property
    def target(self) -> Dataset | None:
        """Where new cases go."""
        return library.dataset_of(self.owner) if isinstance(self.owner, Agent) else self.owner

    @property
    def can_edit(self) -> bool:
        return self.actor.can_edit(self.owner) if self.owner else self.actor.is_editor

    def address(self, page: str, **query: Any) -> str:
        owner = {str(self.owner._meta.model_name): self.owner.pk} if self.owner else {}
        return address(page, self.actor.project, **query | owner)


def home_of(dataset: Dataset) -> str:
    return dataset.agent.page_url("cases") if dataset.agent else dataset.get_absolute_url()
