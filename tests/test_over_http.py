"""What a client does with nothing but HTTP, against `serve` and its workers."""

import asyncio
import json
import signal
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from aiohttp import web

from tests.support.api import spec
from tests.support.deployment import Deployment, descendants, send, wait_for
from tests.support.servers import Call, ModelServer

pytestmark = pytest.mark.xdist_group("over_http")

TOKEN = "cart-token-51c9"
ITEMS = ["hat", "scarf", "coat", "belt", "boots"]
ITEM = {"type": "object", "properties": {"item": {"type": "string"}}, "required": ["item"]}


@pytest.fixture(scope="module")
def models():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture(scope="module")
def site(tmp_path_factory, models):
    with Deployment(tmp_path_factory.mktemp("site"), EVALPLATFORM_LEASE_SECONDS="5") as deployment:
        deployment.server = deployment.serve()
        deployment.add_provider(models.url, "agent", "user", "judge")
        yield deployment


def create(site, path, body):
    response = site.http.post(path, json=body)
    assert response.status_code == 201, response.text
    return response.json()


def implement(site, name, config, parameters=ITEM):
    definition = {"displayName": name, "toolName": name, "description": "Part of a shop.", "parameters": parameters}
    tool = create(site, "tools", definition)
    assert tool.items() >= definition.items()
    path = f"tools/{tool['id']}/implementations"
    implementation = create(site, path, {"displayName": "Mine", "config": config})
    assert site.get(path) == {"toolImplementations": [implementation], "nextPageToken": None}
    return implementation


def chosen(*implementations):
    return [{"toolImplementationId": each["id"]} for each in implementations]


class Carts:
    """A cart for each session. Nothing is answered until two sessions have called, so that the runs overlap."""

    def __init__(self):
        self.carts, self.overlapping = defaultdict(list), asyncio.Event()

    async def __call__(self, received):
        if received.headers.get("X-Shop-Key") != TOKEN:
            return web.Response(status=401)
        cart = self.carts[received.headers["X-Oumi-Session-Id"]]
        if len(self.carts) > 1:
            self.overlapping.set()
        await self.overlapping.wait()
        if received.path == "/show":
            return " and ".join(cart)
        if received.body["item"] in cart:
            return web.Response(status=409, text="Already in the cart")
        cart.append(received.body["item"])
        return {"count": len(cart)}


def shop_assistant(body):
    last = body["messages"][-1]
    if last["role"] == "tool":
        return last["content"]
    return Call("show", {}) if last["content"] == "Show it." else Call("add", {"item": last["content"]})


def shopper(body):
    """Asks for its first item again, then for the one in its persona, and leaves once it has seen the cart."""
    said = [message["content"] for message in body["messages"] if message["role"] == "assistant"]
    return [said[0], body["messages"][0]["content"].split()[-1], "Show it. [[END]]"][len(said) - 1]


def upload(site, rows):
    content = "\n".join(map(json.dumps, rows)).encode()
    request = {"kind": "dataset", "displayName": "Carts", "fileName": "carts.jsonl", "expiration": 600}
    started = site.post("datasets:upload", request | {"fileSize": len(content)})

    def post_file():
        target = started["upload"]
        return httpx.post(target["uploadUrl"], data=target["fields"], files={"file": ("carts.jsonl", content)})

    assert site.get("datasets", displayName="Carts")["datasets"] == []
    assert post_file().is_success
    assert post_file().status_code == 409
    wait_for(lambda: site.get(f"operations/{started['operation']['id']}")["status"] == "completed")
    [dataset] = site.get("datasets", displayName="Carts")["datasets"]
    return dataset


def row(item):
    messages = [("system", "Sell."), ("user", item), ("assistant", "Never sent.")]
    return {
        "messages": [{"role": role, "content": content} for role, content in messages],
        "tools": [{"type": "function", "function": {"name": "never_sent"}}],
        "metadata": {"user_persona": f"You also want {item}-bag", "expected_cart": f"{item} with its bag"},
    }


def evaluator(site, name, *, judge_inside):
    params = {
        "evaluatorType": "judge",
        "prompt": "Is the cart right?",
        "judgmentScores": {"all_there": 5, "some_missing": 1},
        "dataFields": {"expected_cart": "Expected cart"},
        "includeConversationSystem": False,
        "isMultiturn": True,
    }
    judge = spec("judge", inferenceTemperature=0, maxNewTokens=500)
    body = {"params": params | judge} if judge_inside else {"params": params, **judge}
    created = create(site, "evaluators", {"displayName": name, "description": "Checks the cart.", **body})
    assert created["params"].items() >= params.items()
    return {"evaluatorId": created["id"]}


def check_conversation(result):
    conversation = result["conversation"]
    messages, item = conversation["messages"], conversation["messages"][1]["content"]
    assert (result["status"], result["endReason"], result["error"]) == ("completed", "user_ended", None)
    assert (result["modelIndex"], result["rubric"], result["ratings"]) == (0, None, None)
    assert conversation["metadata"] == row(item)["metadata"] | {"user_ended": True}
    assert [message["role"] for message in messages] == ["system", *["user", "assistant", "tool", "assistant"] * 4]
    assert {tuple(message) for message in messages} == {("id", "role", "content", "toolCalls", "toolCallId")}
    function = {"name": "add", "arguments": json.dumps({"item": item})}
    assert messages[2]["toolCalls"] == [{"id": messages[3]["toolCallId"], "type": "function", "function": function}]
    assert [message["content"] for message in messages[3::4]] == [
        *('{"count": 1}', "Endpoint returned HTTP 409: Already in the cart"),
        *('{"count": 2}', f"{item} and {item}-bag"),
    ]
    usage = {"inputTokens": 800, "cachedInputTokens": 0, "outputTokens": 80, "toolCalls": 4}
    assert result["usage"].items() >= usage.items()
    verdict = {"status": "valid", "judgment": "all_there", "score": 5, "reason": "Fine."}
    assert [each["evaluatorDisplayName"] for each in result["evaluatorResults"]] == ["Complete", "Tidy"]
    assert all(each.items() >= verdict.items() for each in result["evaluatorResults"])


def test_two_runs_at_once_play_a_stateful_tool_server_and_share_no_session(site, models, serve):
    models.scripts = {"agent": shop_assistant, "user": shopper}
    shop = serve(Carts())
    dataset = upload(site, map(row, ITEMS))
    endpoint = {
        "type": "endpoint",
        "timeoutSeconds": 30,
        "protocol": {"type": "http", "method": "POST"},
        "auth": {"type": "apiKey", "token": TOKEN, "headerName": "X-Shop-Key"},
        "idempotent": False,
    }
    add = implement(site, "add", endpoint | {"endpointUrl": f"{shop.url}/add"})
    show = implement(site, "show", endpoint | {"endpointUrl": f"{shop.url}/show"}, {"type": "object"})
    assert TOKEN not in str(add) and repr(add["config"]["timeoutSeconds"]) == "30"
    settings = {
        "evaluationType": "single_model",
        "generateFailureModes": False,
        **spec("agent"),
        "dataset": {"datasetId": dataset["id"]},
        "evaluators": [evaluator(site, "Complete", judge_inside=True), evaluator(site, "Tidy", judge_inside=False)],
        "agenticInferenceConfig": {
            "toolImplementations": chosen(add, show),
            "userModelSpec": spec("user"),
            "maxUserTurns": 5,
        },
        "trials": 2,
    }
    recipe = {"recipeConfig": {"type": "evaluate", "evaluationConfig": settings}}

    operations = [site.post("evaluations:run", {"displayName": name, "recipe": recipe}) for name in ("One", "Two")]

    for name, operation in zip(("One", "Two"), operations, strict=True):
        evaluation = site.finished(operation)
        finished = site.get(f"operations/{operation['id']}")
        assert finished.keys() >= {"id", "status", "done", "error", "costCents", "result"}
        assert (finished["status"], finished["result"]) == ("completed", {"evaluation_id": evaluation["id"]})
        assert (evaluation["displayName"], evaluation["status"], evaluation["warnings"]) == (name, "completed", [])
        progress = {"total": 10, "queued": 0, "running": 0, "completed": 10, "failed": 0, "cancelled": 0}
        assert evaluation["progress"].items() >= progress.items()
        [model] = evaluation["models"]
        assert model["modelIdentifier"] == spec("agent")["modelIdentifier"]
        assert (model["total"], model["tokens"], model["toolCalls"]) == (10, 8800, 40)
        assert [(each["average"], each["valid"]) for each in model["evaluators"]] == [(100, 10)] * 2
        assert len(site.get(f"evaluations/{evaluation['id']}/dataitems", pageSize=3)["dataitems"]) == 3
        results = site.data_items(evaluation["id"], pageSize=3)
        assert len(results) == len({(result["caseId"], result["trial"]) for result in results}) == 10
        for result in results:
            check_conversation(result)

    assert Counter(map(tuple, shop.script.carts.values())) == {(item, f"{item}-bag"): 4 for item in ITEMS}
    assert len({received.headers["X-Oumi-Call-Id"] for received in shop.received}) == len(shop.received) == 80
    played = json.dumps(models.requests_to("agent") + models.requests_to("user"))
    assert not any(text in played for text in ("Never sent.", "never_sent", "with its bag"))
    judged = [json.dumps(body) for body in models.requests_to("judge")]
    assert all("Already in the cart" in text and "with its bag" in text and "Sell." not in text for text in judged)
    trial = {"arguments": {"item": "hat"}, "sessionId": "mine"}
    execute = f"tools/{add['toolId']}/implementations/{add['id']}:execute"
    assert [site.post(execute, trial), site.post(execute, trial)] == [
        {"output": {"count": 1}, "error": None},
        {"output": None, "error": "Endpoint returned HTTP 409: Already in the cart"},
    ]


def test_a_stores_copy_survives_its_workers_being_killed(site, models):
    resumed = []

    async def take_twice(body):
        results = [message["content"] for message in body["messages"] if message["role"] == "tool"]
        if len(results) == 1:
            resumed.append(results)
            await asyncio.sleep(60 if len(resumed) == 1 else 0)
        return Call("take", {"item": "hat"}) if len(results) < 2 else "Done."

    models.scripts, models.received = {"agent": take_twice}, []
    store = create(site, "stores", {"displayName": "Stock", "document": {"hat": {"left": 5}}})
    config = {
        "type": "store",
        "storeId": store["id"],
        "operation": "update",
        "match": [{"field": "$key", "value": "$arguments.item"}],
        "edits": [{"field": "left", "action": "subtract", "value": 1}],
    }
    items = [{"check": {"type": "state", "path": "/hat/left", "value": left}} for left in (3, 5)]
    dataset = create(site, "datasets", {"displayName": "Hats", "cases": [{"task": "Two hats.", "scoringItems": items}]})
    agentic = {"toolImplementations": chosen(implement(site, "take", config))}
    request = {"dataset": {"datasetId": dataset["id"]}, **spec("agent"), "agenticInferenceConfig": agentic}
    operation = site.post("evaluations:run", request | {"trials": 2, "parallelRuns": 1})
    evaluation_id = operation["result"]["evaluation_id"]
    wait_for(lambda: resumed and site.data_items(evaluation_id)[0]["usage"]["toolCalls"] == 1)

    send(descendants(site.server.pid)[2:], signal.SIGKILL)

    site.finished(operation)
    assert resumed == [['{"left": 4}']] * 3
    assert [len(body["messages"]) for body in models.requests_to("agent")].count(1) == 2
    for result in site.data_items(evaluation_id):
        assert [item["passed"] for item in result["rubric"]["items"]] == [True, False]
    assert site.http.get(f"./stores/{store['id']}:download").json() == {"hat": {"left": 5}}


def test_tries_sent_at_once_in_one_session_lose_no_write(site):
    store = create(site, "stores", {"displayName": "Wishes", "document": []})
    wish = implement(site, "wish", {"type": "store", "storeId": store["id"], "operation": "insert", "returns": "$key"})
    path = f"tools/{wish['toolId']}/implementations/{wish['id']}:execute"

    with ThreadPoolExecutor(8) as threads:
        outcomes = threads.map(site.post, [path] * 16, [{"arguments": {"item": "hat"}, "sessionId": "one"}] * 16)

    assert sorted(outcome["output"] for outcome in outcomes) == list(range(16))


def test_the_server_listens_on_loopback_and_its_generated_key_is_private(site):
    assert site.url.startswith("http://127.0.0.1:")
    assert (site.folder / "secret_key").stat().st_mode & 0o077 == 0
