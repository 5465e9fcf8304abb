"""A worker's peak memory as a run of 100,000 results goes on. It reads Linux's /proc."""

import re
import tempfile
from pathlib import Path

from tests.benchmarks import stub
from tests.benchmarks.engine import request_for
from tests.benchmarks.workloads import SINGLE
from tests.support.api import spec
from tests.support.deployment import Deployment, descendants, wait_for


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_ticks(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11])


def main():
    models = ["agent", "second", "third", "fourth", "fifth"]
    with stub.running(0.02) as url, tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
        server = deployment.serve()
        deployment.add_provider(url, "judge", *models)
        request = request_for(deployment, SINGLE) | {"trials": 10, "models": list(map(spec, models))}
        path = f"evaluations/{deployment.post('evaluations:run', request)['result']['evaluation_id']}"
        for results in (10_000, 25_000, 50_000, 100_000):
            wait_for(lambda least=results: deployment.get(path)["progress"]["completed"] >= least, 900, pause=2)
            playing, reporting, *_ = sorted(descendants(server.pid), key=cpu_ticks, reverse=True)
            print(
                f"After {results:,} results: {peak_megabytes(playing):.0f} MB in the lane that plays them, "
                f"{peak_megabytes(reporting):.0f} MB in the one that stores reports"
            )
