"""What self-evolution adds to the pages of runs, results, drafts and feedback."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

from django import template
from django.db.models import Exists

from evalplatform.agents.models import AgentVersion, Feedback
from runs.evolution.evidence import not_passed, why_not_feedback, why_not_from
from runs.evolution.modes import FailureModes, failure_modes
from runs.evolution.verdicts import Standing, standing_of
from runs.models import Result, Run
from runs.reports.figures import ModelReport
from runs.reports.summary import report

register = template.Library()


@register.simple_tag(takes_context=True)
def may_evolve_from(context: template.Context, run: Run) -> bool:
    return not why_not_from(run, run.agent) and context["actor"].can_edit(run)


@register.simple_tag
def models_with_failures(run: Run) -> list[ModelReport]:
    """The report rules out the models that passed everything, whose results would all have to be searched."""
    suspects = [model for model in report(run).models if any(each.pass_rate not in (None, 1) for each in model.metrics)]
    failures = not_passed(run)
    searches = [Exists(failures.filter(model_index=model.index)) for model in suspects]
    return list(compress(suspects, Run.objects.values_list(*searches).get(pk=run.pk))) if suspects else []


@register.filter
def did_not_pass(result: Result) -> bool:
    return not_passed(result.run).filter(pk=result.pk).exists()


@register.filter
def is_evidence(feedback: Feedback) -> bool:
    return not why_not_feedback(feedback)


@register.simple_tag(takes_context=True)
def cited_evidence(context: template.Context, result_ids: Sequence[int], feedback_ids: Sequence[int]) -> dict[str, Any]:
    results = context["actor"].visible(Result).filter(pk__in=result_ids or []).order_by("pk")
    return {
        "results": results.select_related("case").only("case__title"),
        "feedback": context["actor"].visible(Feedback).filter(pk__in=feedback_ids or []).order_by("pk"),
    }


@register.simple_tag
def failure_modes_of(run: Run) -> FailureModes:
    return failure_modes(run)


@register.simple_tag
def standing(version: AgentVersion) -> Standing:
    return standing_of(version)
