import asyncio
import signal

from tests.support.api import spec
from tests.support.deployment import Deployment, descendants, send, wait_for


def test_a_worker_killed_at_the_second_of_three_cases_does_not_replay_the_first(tmp_path, model_server):
    def tasks():
        return [body["messages"][0]["content"] for body in model_server.requests_to("agent")]

    async def answer(body):
        if tasks() == ["One", "Two"]:
            await asyncio.sleep(60)
        return "Done."

    model_server.scripts["agent"] = answer
    with Deployment(tmp_path, EVALPLATFORM_LEASE_SECONDS="2") as deployment:
        server = deployment.serve()
        deployment.add_provider(model_server.url, "agent", "judge")
        cases = [{"task": task, "scoringItems": [{"text": "Helps."}]} for task in ("One", "Two", "Three")]
        dataset = deployment.post("datasets", {"displayName": "Three", "cases": cases})
        request = {"dataset": {"datasetId": dataset["id"]}, "models": [spec("agent")], "judge": spec("judge")}
        operation = deployment.post("evaluations:run", request | {"parallelRuns": 1})
        path = f"evaluations/{operation['result']['evaluation_id']}"
        wait_for(lambda: deployment.get(path)["progress"]["completed"] == 1 and len(tasks()) == 2)

        send(descendants(server.pid)[2:], signal.SIGKILL)

        assert deployment.finished(operation)["models"][0]["rubric"]["valid"] == 3
        assert tasks() == ["One", "Two", "Two", "Three"]

        processes = descendants(server.pid)
        server.send_signal(signal.SIGTERM)
        assert server.wait(30) == 0
        wait_for(lambda: not set(processes) & set(descendants(1)))


def test_workers_end_with_their_supervisor_and_another_secret_key_is_refused(tmp_path):
    with Deployment(tmp_path) as deployment:
        worker = deployment.start_worker()
        processes = descendants(worker.pid)
        worker.kill()

        refused = deployment.command("worker", EVALPLATFORM_SECRET_KEY="another")

        assert refused.returncode == 2
        assert "another secret key" in refused.stderr
        wait_for(lambda: not set(processes) & set(descendants(1)))
