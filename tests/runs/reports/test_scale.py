from tests.benchmarks.scale_data import Owner, Size, fill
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
