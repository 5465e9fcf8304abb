"""evalplatform as an operator runs it: real processes, reached over HTTP."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx

MANAGE = Path(__file__).parents[2] / "manage.py"


def wait_for(condition, seconds=60, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(pause)
    return outcome


def descendants(pid):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,stat="], capture_output=True, text=True, check=True).stdout
    parents = {
        int(child): int(parent) for child, parent, stat in map(str.split, listing.splitlines()) if "Z" not in stat
    }
    found = [pid]
    for parent in found:
        found += [child for child in parents if parents[child] == parent]
    return found[1:]


def send(pids, number):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


class Deployment:
    def __init__(self, folder, database_url="", **environment):
        self.folder = folder
        self.environment = {
            **{name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")},
            "DJANGO_SETTINGS_MODULE": "evalplatform.settings",
            "EVALPLATFORM_DATA_DIR": str(folder),
            "EVALPLATFORM_ALLOWED_PRIVATE_HOSTS": "127.0.0.1",
            "DATABASE_URL": database_url,
            "PYTHONDONTWRITEBYTECODE": "",  # like an installed package, which is compiled once
            **environment,
        }
        self.log = folder / "processes.log"
        self.processes = []

    def command(self, *arguments, **environment):
        return subprocess.run(
            [sys.executable, MANAGE, *map(str, arguments)],
            env=self.environment | environment,
            capture_output=True,
            text=True,
            timeout=120,
        )

    def start(self, *arguments):
        with self.log.open("a") as log:
            process = subprocess.Popen(
                [sys.executable, MANAGE, *arguments],
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.processes.append(process)
        return process

    def start_worker(self):
        """Returns once its lanes are there, with Django-Q's sentinel, pusher and monitor."""
        worker = self.start("worker")
        wait_for(lambda: len(descendants(worker.pid)) == 6)
        return worker

    def serve(self, *arguments):
        """Starts the server, and sets `url`, `key` and `http` for the admin of the project "shop"."""
        self.command("grant", "owner", "shop", "admin").check_returncode()
        self.key = self.command("apikey", "owner", "shop").stdout.strip()
        server = self.start("serve", "--port", "0", *arguments)
        self.url = server.stdout.readline().split()[-1].removesuffix("/admin/")
        self.http = httpx.Client(base_url=f"{self.url}/v1/projects/shop/", headers={"X-API-Key": self.key}, timeout=60)
        return server

    def get(self, path, **query):
        return self._checked(self.http.get(f"./{path}", params=query))

    def post(self, path, body=None):
        return self._checked(self.http.post(f"./{path}", json=body))

    def add_provider(self, url, *models, key="none"):
        listed = [{"modelName": name} for name in models]
        body = {"modelType": "TEST", "protocol": "openai-chat", "baseUrl": url, "apiKey": key, "models": listed}
        return self.post("providers", body)

    def finished(self, operation, seconds=120, pause=0.05):
        """The operation's evaluation, once it has ended."""
        wait_for(lambda: self.get(f"operations/{operation['id']}")["done"], seconds, pause)
        return self.get(f"evaluations/{operation['result']['evaluation_id']}")

    def data_items(self, evaluation_id, **query):
        items, token = [], ""
        while token is not None:
            page = self.get(f"evaluations/{evaluation_id}/dataitems", **{"pageSize": 1000, "pageToken": token} | query)
            items += page["dataitems"]
            token = page["nextPageToken"]
        return items

    def close(self):
        for process in self.processes:
            if process.poll() is None:
                send([process.pid, *descendants(process.pid)], signal.SIGKILL)
            process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def _checked(self, response):
        assert response.is_success, response.text
        return response.json()
