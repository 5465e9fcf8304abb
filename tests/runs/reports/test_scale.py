from django.db import connection
from django.test.utils import CaptureQueriesContext

from runs.models import Transcript
from tests.benchmarks.scale_data import Owner, Size, fill, long_conversations
from tests.benchmarks.scale_requests import paths, visit


def test_no_page_or_list_needs_more_queries_for_more_rows(transactional_db):
    counts = []
    for slug, size in (("few", Size(1, 10, 2, 2, 2)), ("many", Size(3, 30, 2, 3, 5))):
        fill(owner := Owner(slug), size)
        # A filter may match nothing among few rows, and an empty page takes fewer queries.
        plain = {label: path for label, path in paths(owner).items() if "?" not in label and "in progress" not in label}
        visits = {label: visit(owner, path) for label, path in plain.items()}
        counts.append({label: each.queries for label, each in visits.items() if each.outcome == 200})
    few, many = counts

    assert len(few) > 60
    assert {label: (few[label], many[label]) for label in few if many[label] > few[label]} == {}


def test_the_lists_of_200_results_of_3_mb_load_no_transcript(db):
    fill(owner := Owner("shop"), Size(1, 1, 1, 1, 1))
    # The benchmark writes all 600 MB. Here only their stated size is real, which is all that a list may read.
    run = long_conversations(owner, 200, 10)
    Transcript.objects.update(size=3_000_000)
    items = f"evaluations/{run.pk}/dataitems"

    with CaptureQueriesContext(connection) as queries:
        pages = [owner.client.get(path) for path in ("/admin/", "/admin/runs/run/", run.get_absolute_url())]
        basic = owner.api.get(f"{items}?view=basic&pageSize=1000")["dataitems"]

    assert ([page.status_code for page in pages], len(basic)) == ([200] * 3, 200)
    assert not any(Transcript._meta.db_table in query["sql"] for query in queries)
    assert len(owner.api.get(items)["dataitems"]) == 2
