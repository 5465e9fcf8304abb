"""A worker's peak memory after a run, and after one that is fifty times as large. It reads Linux's /proc."""

import re
import tempfile
import time
from pathlib import Path

from tests.benchmarks import stub
from tests.benchmarks.engine import request_for
from tests.benchmarks.workloads import SINGLE
from tests.support.api import spec
from tests.support.deployment import Deployment, descendants


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def main():
    with stub.running(0.02) as url, tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        server = deployment.serve()
        deployment.add_provider(url, "agent", "rival", "third", "fourth", "fifth", "judge")
        small = request_for(deployment, SINGLE)
        large = small | {"trials": 10, "models": list(map(spec, ["agent", "rival", "third", "fourth", "fifth"]))}
        for request in (small, large):
            started = time.perf_counter()
            evaluation = deployment.finished(deployment.post("evaluations:run", request), seconds=900, pause=0.25)
            seconds, total = time.perf_counter() - started, evaluation["progress"]["total"]
            assert sum(model["rubric"]["valid"] for model in evaluation["models"]) == total
            peaks = sorted(round(peak_megabytes(pid)) for pid in descendants(server.pid))
            print(f"{total:,} results in {seconds:.0f} s; peak MB of the worker's processes: {peaks}")
