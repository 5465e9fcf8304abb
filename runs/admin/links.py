"""Where the pages of runs send people next."""

from django.http import HttpRequest
from django.utils.http import url_has_allowed_host_and_scheme

from evalplatform.agents.models import Workflow
from runs.models import Run


def workflow_of(run: Run) -> Workflow | None:
    return Workflow.objects.filter(pk=run.workflow_id, agent=run.agent_id).first() if run.workflow_id else None


def home_of(run: Run) -> str:
    """A workflow's evaluation is read on the workflow's own tab."""
    workflow = workflow_of(run) if run.kind == Run.Kind.EVALUATION else None
    return f"{workflow.page_url('evaluations')}?run={run.pk}" if workflow else run.get_absolute_url()


def back_to(request: HttpRequest, run: Run) -> str:
    """A run is shown on several pages, and its buttons lead back to the one that they were pressed on."""
    back = request.headers.get("Referer", "")
    return back if url_has_allowed_host_and_scheme(back, request.get_host()) else run.get_absolute_url()
