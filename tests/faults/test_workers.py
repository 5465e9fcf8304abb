"""Real worker processes share a run with a live tool while something goes wrong."""

import asyncio
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.support.api import spec
from tests.support.deployment import Deployment, descendants, send, wait_for
from tests.support.postgres import Postgres
from tests.support.servers import Call, Server, completion

pytestmark = pytest.mark.xdist_group("faults")

CONVERSATIONS = 2000
PARALLEL = 60
LEASE_SECONDS = 3


class World:
    """The model and the live tool. Each conversation asks, calls the tool with its number, and answers."""

    def __init__(self):
        self.reset()

    def reset(self):
        self.asked, self.tool_calls, self.answered = Counter(), Counter(), Counter()
        self.asked_after_storing = []

    async def __call__(self, received):
        if received.path == "/tool":
            self.tool_calls[received.body["n"]] += 1
            reply = "ok"
        elif len(messages := received.body["messages"]) == 1:
            number = messages[0]["content"]
            self.asked[number] += 1
            if self.tool_calls[number]:
                self.asked_after_storing.append(number)
            reply = completion(Call("act", {"n": number}))
        else:
            self.answered[messages[0]["content"]] += 1
            reply = completion("Done.")
        await asyncio.sleep(0.01)
        return reply


class Site:
    def __init__(self, deployment, server, postgres):
        self.deployment, self.server, self.world, self.postgres = deployment, server, server.script, postgres
        self.workers = []
        deployment.serve("--no-worker")
        deployment.add_provider(server.url, "agent")
        tool = deployment.post("tools", {"displayName": "Act", "toolName": "act", "parameters": {"type": "object"}})
        config = {"type": "endpoint", "endpointUrl": f"{server.url}/tool"}
        live = deployment.post(f"tools/{tool['id']}/implementations", {"displayName": "Live", "config": config})
        item = {"check": {"type": "toolCalled", "value": "act", "times": 1}}
        cases = [{"task": str(number), "scoringItems": [item]} for number in range(CONVERSATIONS)]
        self.request = {
            "dataset": {"datasetId": deployment.post("datasets", {"displayName": "Many", "cases": cases})["id"]},
            "models": [spec("agent")],
            "agenticInferenceConfig": {"toolImplementations": [{"toolImplementationId": live["id"]}]},
            "parallelRuns": PARALLEL,
        }

    def have_three_workers(self):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.workers += [self.deployment.start("worker") for _ in range(3 - len(self.workers))]
        wait_for(lambda: all(len(pool(worker)) == 5 for worker in self.workers))

    def run_through(self, fault):
        """Returns the results that failed, having checked everything else."""
        self.have_three_workers()
        self.world.reset()
        self.server.received.clear()
        self.server.peak = 0
        operation = self.deployment.post("evaluations:run", self.request)
        wait_for(lambda: len(self.world.answered) > CONVERSATIONS // 4)
        fault()
        evaluation = self.deployment.finished(operation, pause=0.25)
        items = self.deployment.data_items(evaluation["id"], view="basic")

        assert evaluation["status"] == "completed"
        assert len(items) == len({item["caseId"] for item in items}) == CONVERSATIONS
        assert max(self.world.tool_calls.values()) == 1
        assert self.world.asked_after_storing == []
        assert self.server.peak <= PARALLEL
        failed = [item for item in items if item["status"] != "completed"]
        assert all(item["endReason"] == "tool_error" and "not sent again" in item["error"] for item in failed)
        assert len(failed) <= PARALLEL
        assert evaluation["models"][0]["rubric"]["valid"] == CONVERSATIONS - len(failed)
        assert evaluation["models"][0]["rubric"]["average"] == 100
        return failed


def pool(worker):
    """Django-Q's three workers, its monitor and its pusher, in that order."""
    return descendants(worker.pid)[1:]


def site_on(tmp_path_factory, postgres):
    server = Server(World())
    url = postgres.url if postgres else ""
    with Deployment(tmp_path_factory.mktemp("site"), url, EVALPLATFORM_LEASE_SECONDS=str(LEASE_SECONDS)) as deployment:
        yield Site(deployment, server, postgres)
    server.close()


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def site(request, tmp_path_factory):
    if request.param == "sqlite":
        yield from site_on(tmp_path_factory, None)
    else:
        with Postgres() as postgres:
            yield from site_on(tmp_path_factory, postgres)


def test_a_busy_and_an_idle_worker_and_a_whole_cluster_are_killed(site):
    def kill():
        first, second, _ = site.workers
        send(pool(first)[:3], signal.SIGKILL)  # its busy run lane and its idle ones
        send([second.pid, *descendants(second.pid)], signal.SIGKILL)

    site.run_through(kill)

    assert len(pool(site.workers[0])) == 5


def test_sigterm_hands_work_over_and_loses_nothing(site):
    def deploy():
        processes = [pid for worker in site.workers for pid in (worker.pid, *descendants(worker.pid))]
        site.workers[0].terminate()
        site.workers[1].terminate()
        send([site.workers[2].pid, *descendants(site.workers[2].pid)], signal.SIGTERM)  # as systemd does
        assert [worker.wait(30) for worker in site.workers] == [0, 0, 0]
        wait_for(lambda: not set(processes) & set(descendants(1)))
        site.have_three_workers()

    assert site.run_through(deploy) == []
    assert max(site.world.asked.values()) == max(site.world.answered.values()) == 1


def test_a_worker_freezes_past_its_lease_and_wakes(site):
    def freeze():
        frozen = pool(site.workers[0])
        send(frozen, signal.SIGSTOP)
        time.sleep(LEASE_SECONDS + 1.5)
        send(frozen, signal.SIGCONT)

    site.run_through(freeze)


def test_the_database_restarts_or_is_locked(site):
    def restart():
        site.postgres.restart("immediate")

    def lock():
        with closing(sqlite3.connect(site.deployment.folder / "db.sqlite3", timeout=30)) as database:
            database.execute("BEGIN IMMEDIATE")
            time.sleep(1)

    site.run_through(restart if site.postgres else lock)
