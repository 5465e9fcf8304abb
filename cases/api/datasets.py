from datetime import datetime

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django_filters import CharFilter, FilterSet
from pydantic import Field

from cases import exports, files, library
from cases.models import Dataset, with_case_count
from cases.rows import CaseRow
from cases.tables import ExportFormat
from evalplatform import limits
from evalplatform.agents.models import Agent
from evalplatform.api.base import Resource, verb
from evalplatform.api.protocol import uploaded_file
from evalplatform.values import Body, Id, Name, Value


class DatasetBody(Body):
    display_name: Name


class NewDatasetBody(DatasetBody):
    agent_id: Id | None = None
    cases: list[CaseRow] = Field(default_factory=list, max_length=limits.CASES_PER_DATASET)


class DatasetReply(Value):
    id: int
    display_name: str
    agent_id: int | None
    case_count: int
    created_at: datetime


class DatasetImportReply(DatasetReply):
    imported: int


class DatasetDownloadQuery(Value):
    format: ExportFormat = "jsonl"


class DatasetFilters(FilterSet):
    displayName = CharFilter("display_name")
    search = CharFilter("display_name", "icontains")


class Datasets(Resource):
    """Named sets of cases. Each agent has one of its own."""

    path = collection = "datasets"
    model = Dataset
    body = DatasetBody
    create_body = NewDatasetBody
    reply = DatasetReply
    filterset = DatasetFilters

    def narrow(self, queryset: QuerySet) -> QuerySet:
        return with_case_count(queryset)

    def present(self, obj: Dataset) -> DatasetReply:
        return DatasetReply.model_validate(obj, from_attributes=True)

    def save(self, obj: Dataset, body: DatasetBody) -> None:
        obj.display_name = body.display_name
        if isinstance(body, NewDatasetBody) and body.agent_id:
            obj.agent = self.actor.pick(Agent, body.agent_id, "agentId")
        obj.save()
        if isinstance(body, NewDatasetBody):
            library.add_cases(self.actor, obj, body.cases)

    def remove(self, obj: Dataset) -> None:
        library.delete_dataset(obj)


@verb(Datasets, "import", upload=True, reply=DatasetImportReply)
def import_file(view: Datasets, dataset: Dataset) -> DatasetImportReply:
    """Add every case in a CSV, TSV, XLSX, JSON, JSON Lines or YAML file, or none if a row is wrong."""
    added = library.add_cases(view.actor, dataset, files.read_cases(*uploaded_file(view.request)))
    return DatasetImportReply(**dict(view.present(view.find())), imported=len(added))


@verb(Datasets, "download", method="GET", query=DatasetDownloadQuery)
def download(view: Datasets, dataset: Dataset, query: DatasetDownloadQuery) -> StreamingHttpResponse:
    """The cases as a file that imports back identical."""
    return exports.export_cases(dataset.display_name, query.format, dataset.cases.all())
