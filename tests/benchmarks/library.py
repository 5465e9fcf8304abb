"""Importing, listing and exporting a large library of cases through `evalplatform serve`."""

import csv
import io
import json
import statistics
import tempfile
import time
from pathlib import Path
from random import Random

import httpx
import xlsxwriter
import yaml

from tests.support.deployment import Deployment
from tests.support.postgres import Postgres, binaries

IMPORTED = 20_000
WORDS = "order parcel late refund kettle broken address café invoice gift card twice please cancel size colour".split()  # noqa: SIM905
TAGS = [f"{first}-{second}" for first in WORDS[:6] for second in WORDS]
HEADER = [
    "task",
    "tags",
    "persona",
    "owner",
    *(f"{part} {n}" for n in (1, 2, 3) for part in ("item", "weight", "veto")),
]


def generated(count):
    random = Random(count)

    def sentence(words):
        return " ".join(random.choices(WORDS, k=words))

    return [
        {
            "task": f"{sentence(25)} {number}",
            "scoringItems": [{"text": sentence(8), "weight": n, "veto": n == 3} for n in (1, 2, 3)],
            "tags": random.sample(TAGS, 2),
            "persona": sentence(12),
            "metadata": {"owner": sentence(1)},
        }
        for number in range(count)
    ]


def as_files(cases):
    rows = [HEADER]
    for case in cases:
        items = [cell for item in case["scoringItems"] for cell in item.values()]
        rows.append([case["task"], ", ".join(case["tags"]), case["persona"], case["metadata"]["owner"], *items])
    texts = {
        "jsonl": "\n".join(map(json.dumps, cases)),
        "json": json.dumps(cases, indent=2),
        "yaml": yaml.dump(cases, Dumper=yaml.CSafeDumper),
    }
    for format, delimiter in {"csv": ",", "tsv": "\t"}.items():
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
        texts[format] = text.getvalue()
    with xlsxwriter.Workbook(workbook := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(rows):
            sheet.write_row(number, 0, row)
    return {format: text.encode() for format, text in texts.items()} | {"xlsx": workbook.getvalue()}


def timed(request, *arguments, status=200, **options):
    started = time.perf_counter()
    response = request(*arguments, **options)
    assert response.status_code == status, response.text[:500]
    return time.perf_counter() - started


def browser_for(deployment):
    script = "c = Client(); c.force_login(User.objects.get(username='owner')); print(c.cookies['sessionid'].value)"
    session = deployment.command("shell", "-c", f"from django.test import Client; {script}").stdout.split()[-1]
    browser = httpx.Client(base_url=f"{deployment.url}/admin/cases/case/", cookies={"sessionid": session}, timeout=120)
    browser.get("import/")
    browser.headers["X-CSRFToken"] = browser.cookies["csrftoken"]
    return browser


def import_both_ways(deployment, browser, format, content):
    """Leaves one more dataset behind."""
    files = {"file": (f"cases.{format}", content)}
    kept, spare = (deployment.post("datasets", {"displayName": format})["id"] for _ in range(2))
    api = timed(deployment.http.post, f"./datasets/{kept}:import", files=files)
    admin = timed(browser.post, "import/", files=files, data={"dataset": spare, "confirm": ""}, status=302)
    assert [deployment.get(f"datasets/{pk}")["caseCount"] for pk in (kept, spare)] == [IMPORTED] * 2
    deployment.http.delete(f"./datasets/{spare}").raise_for_status()
    print(f"import {format}: API {api:.2f} s, admin {admin:.2f} s", flush=True)
    return kept


def time_lists(deployment, browser, count):
    tag = deployment.get("tags")["tags"][0]["id"]
    times = {
        query or "all": statistics.median(timed(browser.get, f"?{query}") for _ in range(3))
        for query in ("", "q=parcel+late", f"tag={tag}", "grouped=on", "page=300")
    }
    print(f"list of {count:,}: " + ", ".join(f"{name} {1000 * seconds:.0f} ms" for name, seconds in times.items()))


def measure(label, database_url, files):
    print(f"\n{label}")
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), database_url) as deployment:
        deployment.serve("--no-worker")
        browser = browser_for(deployment)
        for number, (format, content) in enumerate(files.items(), 1):
            dataset = import_both_ways(deployment, browser, format, content)
            if number in (1, 5):
                time_lists(deployment, browser, number * IMPORTED)
        for format in ("jsonl", "csv", "xlsx"):
            print(
                f"export {format}: {timed(deployment.http.get, f'./datasets/{dataset}:download?format={format}'):.2f} s"
            )


def main():
    files = as_files(generated(IMPORTED))
    measure("SQLite", "", files)
    if binaries():
        with Postgres() as postgres:
            measure("PostgreSQL", postgres.url, files)
