"""From the API request to `completed` through `evalplatform serve`, with every transcript and judgment stored."""

import statistics
import tempfile
import time
from pathlib import Path

import httpx

from tests.benchmarks import stub
from tests.benchmarks.workloads import AGENTIC, DELAY, LOOKUP, PARALLEL, SINGLE, SYSTEM_PROMPT, TOOL, Workload
from tests.support.api import spec
from tests.support.deployment import Deployment
from tests.support.postgres import Postgres, binaries

REPEATS = 5
ONE_CASE = Workload("one case", 1, 1, 2)


def request_for(deployment, workload):
    tool_ids, agentic = [], {}
    if workload.user_turns > 1:
        tool_ids = [deployment.post("tools", TOOL)["id"]]
        deployment.post(f"tools/{tool_ids[0]}/implementations", LOOKUP)
        agentic = {"userModelSpec": spec("user"), "maxUserTurns": workload.user_turns}
    agent = {"displayName": workload.name, "systemPrompt": SYSTEM_PROMPT, "toolIds": tool_ids}
    dataset = {"displayName": workload.name, "cases": workload.cases}
    return {
        "agentId": deployment.post("agents", agent)["id"],
        "dataset": {"datasetId": deployment.post("datasets", dataset)["id"]},
        "models": [spec("agent")],
        "judge": spec("judge"),
        "agenticInferenceConfig": agentic,
        "parallelRuns": PARALLEL,
    }


def timed(deployment, url, workload, request):
    started = time.perf_counter()
    evaluation = deployment.finished(deployment.post("evaluations:run", request), pause=0.03)
    seconds = time.perf_counter() - started
    assert evaluation["models"][0]["rubric"]["valid"] == workload.case_count, evaluation
    assert httpx.get(url.removesuffix("/v1") + "/stats").json()["calls"] == workload.calls
    return seconds


def measure(label, database_url, url):
    with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder), database_url) as deployment:
        deployment.serve()
        deployment.add_provider(url, "agent", "user", "judge")
        for workload in (SINGLE, AGENTIC, ONE_CASE):
            request = request_for(deployment, workload)
            times = [timed(deployment, url, workload, request) for _ in range(REPEATS)]
            median = statistics.median(times)
            against = (
                f"{median - workload.calls * DELAY:.2f} s over its model time"
                if workload is ONE_CASE
                else f"{median / workload.limit:.2f}× the limit"
            )
            print(f"{label}, {workload.name}: {median:.2f} s ({min(times):.2f}–{max(times):.2f}), {against}")


def main():
    with stub.running(DELAY) as url:
        measure("SQLite", "", url)
        if binaries():
            with Postgres() as postgres:
                measure("PostgreSQL", postgres.url, url)
