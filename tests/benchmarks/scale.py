"""Pages, reports, imports and exports on a large generated project: python -m tests.benchmarks.scale --help

It uses SQLite, or a scratch database on the PostgreSQL server that DATABASE_URL names.
"""

import argparse
import multiprocessing
import os
import re
import resource
import sys
from pathlib import Path

PAGE, REPORT, IMPORT, START = 0.3, 1, 5, 3  # targets in seconds
_REPORTS = re.compile(r"compare|:report|:gate|/run/N/(change|live|verdicts)|evaluations/N( |$)|/agent/N/evaluations")

# Taken now, because the tests' settings replace it.
_DATABASE_URL = os.environ.get("DATABASE_URL") or os.environ.get("EVALPLATFORM_TEST_DATABASE_URL", "")


def main(arguments=()):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ten-times", action="store_true", help="two datasets of 100,000 cases; 1,000,000 results")
    parser.add_argument("--only", default="", metavar="PATTERN", help="measure only the rows that match")
    parser.add_argument(
        "--keep", type=Path, metavar="FILE", help="keep the data for the next time, in this file if SQLite"
    )
    # In a new interpreter, so that Django is set up for this benchmark alone.
    _apart(_benchmark, parser.parse_args(arguments), method="spawn")


def _apart(function, *arguments, method="fork"):
    """Each part has a process of its own, so that its peak memory is its own too."""
    if method == "fork":
        sys.modules["django.db"].connections.close_all()
    process = multiprocessing.get_context(method).Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        raise SystemExit(process.exitcode)


def _benchmark(options):
    os.environ.update(DJANGO_SETTINGS_MODULE="tests.settings", EVALPLATFORM_TEST_DATABASE_URL=_DATABASE_URL)
    import django
    from django.conf import settings
    from django.db import connection

    from evalplatform.cli import relax_collector

    relax_collector()
    django.setup()
    settings.ALLOWED_HOSTS.append("testserver")
    if options.keep and connection.vendor == "sqlite":
        connection.settings_dict["TEST"]["NAME"] = str(options.keep)
    name, keep = connection.settings_dict["NAME"], bool(options.keep)
    connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False, keepdb=keep)
    try:
        _apart(_generate, options)
        print(
            f"{connection.display_name}. A first visit finds nothing in the cache; CPU time is this process's alone.\n"
        )
        _row("Request", "First (ms)", "CPU (ms)", "Again (ms)", "Queries", "Queries when small", "Target (ms)", "")
        _apart(_read, options)
        _apart(_write, options)
        _apart(_long_transcripts, options)
        print()
        _row("Export", "Seconds", "CPU seconds", "File (MB)", "Memory growth (MB)")
        for what in ("cases", "results"):
            for format in ("jsonl", "csv", "xlsx"):
                if re.search(options.only, f"export {what} {format}"):
                    _apart(_export, what, format)
    finally:
        connection.creation.destroy_test_db(name, verbosity=0, keepdb=keep)


def _size(options):
    from tests.benchmarks.scale_data import Size

    return Size(2, 100_000, 2, 5, 100) if options.ten_times else Size(1, 20_000, 1, 5, 30)


def _generate(options):
    from django.db import connection

    from evalplatform.teams.models import Project
    from tests.benchmarks.scale_data import Owner, fill

    if Project.objects.exists():
        return
    size = _size(options)
    fill(Owner("small"), size._replace(cases=20, others=2))
    fill(Owner("large"), size)
    _store_reports()
    if connection.vendor == "postgresql":  # which its autovacuum would do within a minute
        connection.cursor().execute("VACUUM ANALYZE")


def _store_reports():
    """As the workers' `reports` lane does."""
    from runs.reports.lane import claim_outdated
    from runs.reports.summary import store_report

    while run := claim_outdated():
        store_report(run)


def _without_stored_reports(owner, paths):
    """What a page costs when no worker has stored its report."""
    from django.db import transaction

    from runs.models import StoredReport
    from tests.benchmarks.scale_requests import visit

    with transaction.atomic():
        StoredReport.objects.all().delete()
        for label, path in paths.items():
            _timing_row(f"{label}, not stored", visit(owner, path), REPORT)
        transaction.set_rollback(True)


def _read(options):
    from tests.benchmarks.scale_data import Owner
    from tests.benchmarks.scale_requests import paths, visit

    small, large = Owner("small"), Owner("large")
    small_paths = paths(small)
    chosen = {label: path for label, path in paths(large).items() if re.search(options.only, label)}
    for label, path in chosen.items():
        few = visit(small, small_paths[label])  # this also compiles the templates
        assert few.outcome < 500, label
        if few.outcome == 200:
            first = visit(large, path)
            assert first.outcome == 200, label
            again = visit(large, path, cold=False)
            _timing_row(
                label, first, REPORT if _REPORTS.search(label) else PAGE, f"{1000 * again.seconds:.0f}", few.queries
            )
    _without_stored_reports(large, {label: path for label, path in chosen.items() if ":report" in label})


def _write(options):
    from cases.models import Dataset
    from runs.models import Run
    from runs.review.queues import next_in_sample
    from tests.benchmarks.scale_data import Owner, cases_file
    from tests.benchmarks.scale_requests import timed, visit

    if not re.search(options.only, "import start stop delete review"):
        return
    owner, size = Owner("large"), _size(options)
    api, scale = owner.api, size.cases * size.models / 20_000
    finished = owner.actor.visible(Run).get(display_name="Finished")
    [(result_id, index)] = next_in_sample(finished, 1)
    review = {"resultId": result_id, "itemIndex": index, "passed": True}
    _timing_row("Review an item", timed(lambda: api.post(f"evaluations/{finished.pk}:review", review)), PAGE)
    _timing_row("List the runs before a worker has seen the review", visit(owner, "/admin/runs/run/"), REPORT)
    _store_reports()

    agent, file = api.create("agents", {"displayName": "New"}), cases_file(size.cases, "new")
    importing = timed(lambda: owner.import_cases(agent["datasetId"], file))
    _timing_row(f"Import {size.cases:,} cases", importing, IMPORT * size.cases / 20_000)
    _timing_row(f"Start {finished.total:,} results", timed(lambda: owner.start("New", agent, size)), START * scale)
    run = Run.objects.latest("pk")
    _timing_row("Its page, just started", visit(owner, run.get_absolute_url()), REPORT)
    _timing_row("Stop it", timed(lambda: api.post(f"evaluations/{run.pk}:stop")), START * scale)
    _store_reports()
    _timing_row("Delete it", timed(lambda: api.delete(f"evaluations/{run.pk}")), START * scale)
    _timing_row("Delete the agent with its cases", timed(lambda: api.delete(f"agents/{agent['id']}")), START * scale)
    assert not Dataset.objects.filter(pk=agent["datasetId"]).exists()


def _long_transcripts(options):
    from tests.benchmarks.scale_data import Owner, long_conversations
    from tests.benchmarks.scale_requests import visit

    if not re.search(options.only, "200 results of 3 MB"):
        return
    owner = Owner("small")
    run = long_conversations(owner, 200, 3_000_000)
    items = f"{owner.api.base}evaluations/{run.pk}/dataitems"
    for label, path in {"page": run.get_absolute_url(), "basic list": f"{items}?view=basic", "list": items}.items():
        visit(owner, path)
        _timing_row(f"200 results of 3 MB: {label}", visit(owner, path), PAGE)
    owner.api.delete(f"evaluations/{run.pk}")


def _export(what, format):
    from runs.models import Run
    from tests.benchmarks.scale_data import Owner
    from tests.benchmarks.scale_requests import timed

    def download(owner):
        run = owner.actor.visible(Run).get(display_name="Finished")
        path = f"evaluations/{run.pk}" if what == "results" else f"datasets/{run.agent.datasets.earliest('pk').pk}"
        return sum(map(len, owner.api.request("GET", f"{path}:download?format={format}").streaming_content))

    def peak_megabytes():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)

    download(Owner("small"))
    before = peak_megabytes()
    size, seconds, cpu_seconds, _ = timed(lambda: download(Owner("large")))
    figures = f"{seconds:.1f}", f"{cpu_seconds:.1f}", f"{size / 1e6:.0f}", f"{peak_megabytes() - before:.0f}"
    _row(f"{what}, {format}", *figures)


def _timing_row(label, timing, target, again="", few_queries=""):
    times = f"{1000 * timing.seconds:.0f}", f"{1000 * timing.cpu_seconds:.0f}", again
    _row(label, *times, timing.queries, few_queries, f"{1000 * target:.0f}", "over" if timing.seconds > target else "")


def _row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
