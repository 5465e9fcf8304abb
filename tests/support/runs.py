"""Short ways to set up and read runs."""

from cases.library import add_cases
from cases.models import Dataset
from cases.rows import CaseRow
from runs.request import RunRequest
from runs.start import start_run
from tests.support.api import spec


def dataset_with(actor, *cases):
    """A case is a row as the API takes it, or a task, which gets one judged item."""
    dataset = Dataset.objects.create(project=actor.project, display_name="Cases")
    rows = [{"task": case, "scoringItems": [{"text": "Helps."}]} if isinstance(case, str) else case for case in cases]
    add_cases(actor, dataset, [CaseRow.parse(row) for row in rows])
    return dataset


def start(actor, *cases, **request):
    """Starts the cases on the `provider` fixture's agent and judge. Keywords are fields of the API's request."""
    body = {"models": [spec("agent")], "judge": spec("judge"), **request}
    if cases:
        body["dataset"] = {"datasetId": dataset_with(actor, *cases).pk}
    return start_run(actor, RunRequest.parse(body))


def results_of(run):
    run.refresh_from_db()
    return list(run.results.order_by("pk"))
