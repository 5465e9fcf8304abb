"""A run on a server, followed through its REST API."""

import json
import os
import signal
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from evalplatform import limits
from evalplatform.errors import Conflict, Refused
from evalplatform.operations.jobs import NO_WORKER
from runs.commandline.local import identify
from runs.commandline.options import RunOptions
from runs.reports.comparison import Comparison
from runs.reports.evaluation import Evaluation
from runs.reports.figures import Progress
from runs.reports.filters import Outcome
from runs.reports.gate import Gate
from runs.reports.items import DataItem

_POLL_SECONDS = 1
_PAUSES = (1, 2, 4, 8, 15, 30)  # enough to ride out a restart of the server
_TIMEOUT_SECONDS = 60


class _Client:
    def __init__(self, server: str, project: str) -> None:
        self.server, self.url = server.rstrip("/"), urlsplit(server.rstrip("/"))
        self.project = project
        self.base = f"{self.url.path}/v1/projects/{quote(project, safe='')}/"
        self.key = os.environ.get("EVALPLATFORM_API_KEY", "").strip()
        self.pauses: tuple[int, ...] = ()  # a server that has never answered is more likely misspelt than restarting
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise Refused("--server needs a URL that starts with http:// or https://.")
        if not (self.key and self.key.isascii() and self.key.isprintable()):
            raise Refused("Set EVALPLATFORM_API_KEY to a key of that server's project.")

    def get(self, path: str, **query: Any) -> Any:
        return self._call("GET", f"{path}?{urlencode({k: v for k, v in query.items() if v is not None})}", None)

    def post(self, path: str, body: Any = None) -> Any:
        return self._call("POST", path, json.dumps(body or {}))

    def _call(self, method: str, path: str, body: str | None) -> Any:
        headers = {"X-API-Key": self.key, "Content-Type": "application/json", "Idempotency-Key": uuid.uuid4().hex}
        for pause in (*self.pauses, 0):
            try:
                status, reply = self._send(method, path, body, headers)
            except (OSError, HTTPException, ValueError) as error:
                problem = str(error)
                time.sleep(pause)
                continue
            self.pauses = _PAUSES
            if status == 404 and path == "evaluations:run":
                raise Refused(f"The key does not belong to the project “{self.project}”. Name its own with --project.")
            if status >= 400:
                refusal = Conflict if status == 409 else Refused
                raise refusal(f"The server refused {method} {path.partition('?')[0]}: {reply['error']['message']}")
            return reply
        raise Refused(f"{self.server} cannot be reached, or is no evalplatform server: {problem}")

    def _send(self, method: str, path: str, body: str | None, headers: dict[str, str]) -> tuple[int, Any]:
        kind = HTTPSConnection if self.url.scheme == "https" else HTTPConnection
        connection = kind(self.url.netloc, timeout=_TIMEOUT_SECONDS)
        try:
            connection.request(method, self.base + path, body, headers)
            response = connection.getresponse()
            if response.status >= 500 or response.headers.get_content_type() != "application/json":
                raise HTTPException(f"HTTP {response.status}")
            return response.status, json.load(response)
        finally:
            connection.close()


class RemoteRun:
    def __init__(self, client: _Client, pk: int) -> None:
        self.client, self.path = client, f"evaluations/{pk}"
        self.address = f"{client.server}/admin/runs/run/{pk}/change/"

    @classmethod
    def start(cls, options: RunOptions, check: Callable[[RemoteRun], object]) -> RemoteRun:
        """If `check` refuses the run, it is stopped at once."""
        assert options.server
        client = _Client(options.server, options.project)
        started = cls(client, client.post("evaluations:run", options.request(identify))["result"]["evaluation_id"])
        try:
            check(started)
        except Refused:
            client.post(f"{started.path}:stop")
            raise
        return started

    def play(self, show: Callable[[Progress], None] | None) -> None:
        """Until it ends. Ctrl-C or SIGTERM, as from a cancelled CI job, stops the run on the server."""
        earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
        warned = False
        try:
            while not (evaluation := self.evaluation()).finished_at:
                if NO_WORKER in evaluation.warnings and not warned:
                    print(f"On the server: {NO_WORKER}", file=sys.stderr)
                    warned = True
                if show:
                    show(evaluation.progress)
                time.sleep(_POLL_SECONDS)
        except KeyboardInterrupt:
            self.client.post(f"{self.path}:stop")
        finally:
            signal.signal(signal.SIGTERM, earlier_handler)

    def evaluation(self, pk: int | None = None) -> Evaluation:
        return Evaluation.model_validate(self.client.get(f"evaluations/{pk}" if pk else self.path), extra="ignore")

    def gate(self, score: float | None, metric: str | None) -> Gate:
        return Gate.model_validate(self.client.get(f"{self.path}:gate", failUnder=score, metric=metric), extra="ignore")

    def compare(self, baseline: int | None, baseline_model: int | None, **choices: Any) -> Comparison:
        reply = self.client.get(f"{self.path}:compare", baseline=baseline, baselineModel=baseline_model, **choices)
        return Comparison.model_validate(reply, extra="ignore")

    def items(self) -> Iterator[DataItem]:
        token: str | None = ""
        while token is not None:
            page = self.client.get(f"{self.path}/dataitems", view="basic", pageSize=limits.PAGE_SIZE, pageToken=token)
            yield from (DataItem.model_validate(item, extra="ignore") for item in page["dataitems"])
            token = page["nextPageToken"]

    def first_item(self, outcome: Outcome) -> DataItem | None:
        page = self.client.get(f"{self.path}/dataitems", view="basic", pageSize=1, outcome=outcome.value)
        return next((DataItem.model_validate(item, extra="ignore") for item in page["dataitems"]), None)
