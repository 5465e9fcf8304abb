"""The cases that a draft can be tried on."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Self

from django.db.models import QuerySet

from cases.content import CaseContent
from cases.models import Case, Dataset
from evalplatform import jsontext
from evalplatform.agents.config import AgentConfig
from evalplatform.agents.models import Agent
from evalplatform.agents.workflows import workflow_task
from evalplatform.bulk import id_list
from evalplatform.errors import Refused
from evalplatform.llm.messages import Message
from evalplatform.values import Value
from evalplatform.words import words
from runs.models import Run, RunCase
from runs.request import WorkflowChoice
from runs.start import FrozenCase, freeze_stored

POOL_SIZE = 2_000


class PoolCase(Value):
    frozen: FrozenCase
    workflow: WorkflowChoice | None = None

    @classmethod
    def of(cls, case: RunCase) -> Self:
        stored, tags = jsontext.dumps(case.stored_content), jsontext.dumps(case.tags)
        frozen = FrozenCase(case.case_id, case.fingerprint, case.item_count, case.title, tags, stored)
        if not (workflow := case.run.stored_request.get("workflow")):
            return cls(frozen=frozen)
        # A workflow's case is its inputs, whatever the instructions were when it ran.
        choice = WorkflowChoice.model_validate(workflow)
        identity = CaseContent(messages=[], metadata=choice.stored()).fingerprint()
        return cls(frozen=frozen._replace(fingerprint=identity), workflow=choice)

    @property
    def fingerprint(self) -> str:
        return self.frozen.fingerprint

    @cached_property
    def content(self) -> CaseContent:
        return CaseContent.model_validate(json.loads(self.frozen.stored_content))

    @cached_property
    def task(self) -> str:
        return jsontext.readable(self.workflow.inputs) if self.workflow else self.content.task

    @cached_property
    def wording(self) -> str:
        return wording(self.task)

    def under(self, config: AgentConfig) -> FrozenCase:
        """As a run of that configuration plays it. The fingerprint stays, so that two wordings of a workflow pair."""
        if not (choice := self.workflow):
            return self.frozen
        workflow = next((each for each in config.workflows if each.id == choice.workflow_id), None)
        if not workflow:
            raise Refused("These cases are runs of a workflow that the draft or production no longer has.")
        content = CaseContent(messages=[Message(role="user", content=workflow_task(workflow, choice.inputs))])
        return FrozenCase.of(content)._replace(fingerprint=self.fingerprint)

    def fits(self, config: AgentConfig) -> bool:
        try:
            self.under(config)
        except Refused:
            return False
        return True


def wording(text: str) -> str:
    """One wording is `in` another exactly when its words occur there in a row."""
    return f" {' '.join(words(text))} "


def case_pool(agent: Agent, source: Run | None, dataset: Dataset | None = None) -> list[PoolCase]:
    """Ordered by hash, so that the first of them are a fair sample, and the same one every time.

    They come from `dataset`, or else from the datasets that `source` took its cases from, or else from the agent's.
    """
    if dataset:
        return distinct(library_cases(dataset.cases.all()))
    if source and source.workflow_id:
        runs = agent.runs.filter(workflow_id=source.workflow_id)
        return distinct(_run_cases(RunCase.objects.filter(run__in=runs)))
    datasets = list(agent.datasets.values_list("pk", flat=True))
    if not source:
        return distinct(library_cases(Case.objects.filter(dataset__in=datasets)))
    used = Case.objects.filter(pk__in=source.cases.values("case_id")).values_list("dataset", flat=True).distinct()
    library = library_cases(Case.objects.filter(dataset__in=list(used) or datasets))
    return distinct([*library, *_run_cases(source.cases.filter(case_id=None))])[:POOL_SIZE]


def library_cases(cases: QuerySet[Case]) -> list[PoolCase]:
    ids = id_list(cases.order_by("fingerprint").values_list("pk", flat=True)[:POOL_SIZE])
    return [PoolCase(frozen=frozen) for frozen in freeze_stored(Case.objects.filter(pk__in=ids))]


def distinct(cases: Iterable[PoolCase]) -> list[PoolCase]:
    by_fingerprint = {case.fingerprint: case for case in cases}
    return [by_fingerprint[fingerprint] for fingerprint in sorted(by_fingerprint)]


def _run_cases(cases: QuerySet[RunCase]) -> list[PoolCase]:
    return [PoolCase.of(case) for case in cases.prefetch_related("run").order_by("fingerprint")[:POOL_SIZE]]
