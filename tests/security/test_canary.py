"""Services that quote the secrets that they were sent, in real runs."""

import io
import json
import logging
import zipfile

import pytest
from aiohttp import web

from runs.models import Result, Run
from tests.security.visitors import tables
from tests.support.runs import start
from tests.support.servers import Call, agreeable, completion
from tests.tools.support import make_tool

PROVIDER_KEY, TOOL_TOKEN = "sk-CANARY/provider+1", "CANARY/tool+2"


def echoing(received):
    """The task names who fails, and with what status."""
    body, said = received.body, f"I was sent {received.headers['Authorization']}"
    if received.path == "/tool":
        return web.json_response({"said": said}, status=body["status"])
    if body["model"] == "judge":
        if "judge 200" in str(body):
            return completion(said)
        return completion(json.dumps(agreeable(body)).replace("Fine.", said))
    party, status = body["messages"][0]["content"].split()
    if party == "model" and status != "200":
        return web.json_response({"error": {"message": said}}, status=int(status), headers={"Retry-After": "0"})
    if party == "tool" and len(body["messages"]) == 1:
        return completion(Call("tool", {"status": int(status), "said": said}))
    reply = completion(said)
    reply["choices"][0]["message"]["reasoning_content"] = said
    return reply


@pytest.fixture
def echo(admin, provider, model_server):
    async def answer(received):
        return echoing(received)

    model_server.answer = answer
    admin.api.patch(f"providers/{provider.pk}", {"apiKey": PROVIDER_KEY})
    config = {"type": "endpoint", "endpointUrl": f"{model_server.url}/tool", "auth": {"token": TOOL_TOKEN}}
    return make_tool(admin, config).implementations.get()


def everything_shown(member):
    paths = ["operations", "evaluations", "providers", "auditEntries"]
    pages = [result.get_absolute_url() for result in Result.objects.all()]
    for run in Run.objects.all():
        paths += [f"evaluations/{run.pk}{end}" for end in ("/dataitems", ":download", ":download?format=csv")]
        pages.append(run.get_absolute_url())
        workbook = member.api.request("GET", f"evaluations/{run.pk}:download?format=xlsx").getvalue()
        with zipfile.ZipFile(io.BytesIO(workbook)) as archive:
            yield from map(archive.read, archive.namelist())
    for response in [*(member.api.request("GET", path) for path in paths), *map(member.client.get, pages)]:
        assert response.status_code == 200
        yield response.getvalue()


@pytest.mark.parametrize(
    "tasks", [["tool 200", "tool 400", "tool 500", "judge 200", "model 400", "model 503"], ["tool 401"], ["model 401"]]
)
def test_an_echoed_secret_reaches_no_reply_page_export_log_or_row(admin, echo, work, caplog, tasks):
    caplog.set_level(logging.INFO)
    start(admin.actor, *tasks, agenticInferenceConfig={"toolImplementations": [{"toolImplementationId": echo.pk}]})

    work()

    tried = admin.api.post(f"tools/{echo.tool_id}/implementations/{echo.pk}:execute", {"arguments": {"status": 200}})
    for place in (str(list(everything_shown(admin))), str(tables()), str(tried)):
        assert "I was sent Bearer [key]" in place and "CANARY" not in place
    assert "CANARY" not in caplog.text


@pytest.mark.parametrize("placeholder", ["anything", "1234"])
def test_a_placeholder_key_takes_no_word_out_of_an_answer(admin, provider, model_server, work, placeholder):
    answer = "Order 1234 is sent. Is there anything else?"
    admin.api.patch(f"providers/{provider.pk}", {"apiKey": placeholder})
    model_server.scripts["agent"] = lambda body: answer
    case = {"task": "Hi", "scoringItems": [{"check": {"type": "equals", "value": answer}}]}
    run = start(admin.actor, case)

    work()

    assert admin.api.get(f"evaluations/{run.pk}")["models"][0]["rubric"]["average"] == 100
