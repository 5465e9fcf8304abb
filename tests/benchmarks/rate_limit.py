"""How much of a provider's quota a run uses, through `evalplatform serve` and its workers."""

import asyncio
import itertools
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from aiohttp import web

from tests.benchmarks.workloads import DELAY, Workload
from tests.llm.simulation import Bucket, Window
from tests.support.deployment import Deployment
from tests.support.servers import Server, agreeable, completion

QUOTA = 50  # requests a second, for the tested model and the judge together
WORKLOAD = Workload("rate limited", 750, 1, 1500)


class LimitedProvider(Server):
    def __init__(self, limit, retry_after):
        super().__init__(None)
        self.limit, self.headers = limit, {"Retry-After": "1"} if retry_after else {}
        self.name = f"{type(limit).__name__.lower()}, {'with' if retry_after else 'no'} Retry-After"
        self.admitted_at = []

    async def answer(self, received):
        if not self.limit.admit(now := time.monotonic()):
            return web.json_response({"error": {"message": "Rate limit reached"}}, status=429, headers=self.headers)
        self.admitted_at.append(now)
        await asyncio.sleep(DELAY)
        return completion(agreeable(received.body))

    @property
    def quota_used(self):
        """From the first call that it admitted to the last."""
        return min(1, len(self.admitted_at) / (self.admitted_at[-1] - self.admitted_at[0]) / QUOTA)


def start_run(deployment, provider, dataset_id, parallel):
    name, roles = provider.url, ("agent", "judge")
    listed = [{"modelName": role} for role in roles]
    deployment.post("providers", {"modelType": name, "protocol": "openai-chat", "baseUrl": name, "models": listed})
    agent, judge = ({"modelIdentifier": {"modelType": name, "modelName": role}} for role in roles)
    request = {"dataset": {"datasetId": dataset_id}, "models": [agent], "judge": judge, "parallelRuns": parallel}
    return deployment.post("evaluations:run", request)


def measure(deployment, dataset_id, parallel, label):
    """Four runs at once, each against a provider of its own."""
    with ExitStack() as stack:
        providers = [
            LimitedProvider(limit(QUOTA), told) for limit, told in itertools.product((Window, Bucket), (True, False))
        ]
        for provider in providers:
            stack.callback(provider.close)
        operations = [start_run(deployment, provider, dataset_id, parallel) for provider in providers]
        for provider, operation in zip(providers, operations, strict=True):
            valid = deployment.finished(operation, pause=1)["models"][0]["rubric"]["valid"]
            refusals = len(provider.received) / len(provider.admitted_at) - 1
            print(
                f"{label}, {parallel} parallel, {provider.name}: {valid}/{WORKLOAD.case_count} valid, "
                f"{provider.quota_used:.0%} of the quota, {refusals:.2f} refusals a call",
                flush=True,
            )


def main():
    for workers in (1, 3):
        with tempfile.TemporaryDirectory() as folder, Deployment(Path(folder)) as deployment:
            deployment.serve()
            for _ in range(workers - 1):
                deployment.start_worker()
            dataset = deployment.post("datasets", {"displayName": WORKLOAD.name, "cases": WORKLOAD.cases})
            for parallel in (16, 250):
                measure(deployment, dataset["id"], parallel, f"{workers} worker(s)")
