"""Serves the stand-ins over HTTP as Chat Completions, so that the demo takes the same path as a real model."""

import json
import multiprocessing
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aiohttp import web

from evalplatform.values import JsonObject
from runs.demo import designer, judge, players, writer

CAREFUL, SLOPPY, CUSTOMER, JUDGE = "careful", "sloppy", "customer", "judge"

_PLAYERS = {CAREFUL: players.careful, SLOPPY: players.sloppy, CUSTOMER: players.customer}
# A request for JSON is recognised by a property of its schema, whichever stand-in it names.
_BY_PROPERTY: dict[str, Callable[[JsonObject], JsonObject]] = {
    "item": judge.rubric,
    "correctness": judge.ratings,
    "judgment": judge.label,
    "candidates": designer.candidates,
    "failureModes": writer.failure_modes,
}
_CHARACTERS_PER_TOKEN = 4


def complete(request: JsonObject) -> JsonObject:
    if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
        names = [name.partition("_")[0] for name in schema.get("properties", {})]
        answer = next((_BY_PROPERTY[name] for name in names if name in _BY_PROPERTY), None)
        message = players.says(json.dumps(answer(request)) if answer else "A stand-in cannot answer this.")
    elif player := _PLAYERS.get(request["model"]):
        message = player(request)
    else:
        message = players.says("I am the stand-in judge, and only grade conversations.")
    usage = {
        "prompt_tokens": len(json.dumps(request["messages"])) // _CHARACTERS_PER_TOKEN,
        "completion_tokens": len(json.dumps(message)) // _CHARACTERS_PER_TOKEN,
    }
    return {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}], "usage": usage}


@contextmanager
def stand_ins() -> Iterator[str]:
    """Yields their base URL. They get a process of their own, because workers are forked from this one."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        process = multiprocessing.get_context("fork").Process(target=_serve, args=[listener], daemon=True)
        process.start()
    try:
        yield url
    finally:
        process.kill()


def _serve(listener: socket.socket) -> None:
    async def handle(request: web.Request) -> web.Response:
        return web.json_response(complete(await request.json()))

    async def list_models(request: web.Request) -> web.Response:
        return web.json_response({"data": [{"id": name} for name in (*_PLAYERS, JUDGE)]})

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", handle), web.get("/v1/models", list_models)])
    web.run_app(app, sock=listener, print=None, handle_signals=False)
