"""Scripted HTTP servers on loopback."""

import asyncio
import inspect
import json
import threading
from dataclasses import dataclass

from aiohttp import web


@dataclass
class Received:
    path: str
    headers: dict
    body: dict


class Server:
    """Answers every request with `script(received)`: an aiohttp response, or a value to send as JSON."""

    def __init__(self, script):
        self.script = script
        self.received = []
        self.in_flight = self.peak = 0
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self.loop).result()

    async def _start(self):
        app = web.Application(client_max_size=2**28)
        app.router.add_route("*", "/{path:.*}", self._handle)
        self.runner = web.AppRunner(app, shutdown_timeout=0.05, handler_cancellation=True)
        await self.runner.setup()
        await web.TCPSite(self.runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self.runner.addresses[0][1]}"

    async def _handle(self, request):
        received = Received(request.path, request.headers, json.loads(await request.read() or "null"))
        self.received.append(received)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            reply = await self.answer(received)
        finally:
            self.in_flight -= 1
        return reply if isinstance(reply, web.StreamResponse) else web.json_response(reply)

    async def answer(self, received):
        return await _awaited(self.script(received))

    def close(self):
        asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


@dataclass
class Call:
    """A tool call for a scripted model to make. `arguments` is a dict, or the exact text to send."""

    name: str
    arguments: dict | str
    id: str = "call_1"


class ModelServer(Server):
    """Speaks Chat Completions. `scripts[model name](request body)` gives the reply.

    A script returns text, a Call or a list of them, a dict (sent as JSON text) or an aiohttp response.
    A model without a script says "Done.", or passes everything when it is asked for JSON.
    """

    def __init__(self):
        super().__init__(None)
        self.scripts = {}

    def requests_to(self, model):
        return [received.body for received in self.received if received.body["model"] == model]

    async def answer(self, received):
        reply = await _awaited(self.scripts.get(received.body["model"], agreeable)(received.body))
        return reply if isinstance(reply, web.StreamResponse) else completion(reply)


def completion(reply, finish_reason="stop"):
    message = {"role": "assistant", "content": json.dumps(reply) if isinstance(reply, dict) else reply}
    if isinstance(reply, (Call, list)):
        message["content"] = None
        message["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments),
                },
            }
            for call in (reply if isinstance(reply, list) else [reply])
        ]
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110},
    }


def reply_schema(body):
    return body.get("response_format", {}).get("json_schema", {}).get("schema")


def agreeable(body):
    schema = reply_schema(body)
    return _best(schema) if schema else "Done."


def _best(schema):
    if "enum" in schema:
        return max(schema["enum"]) if isinstance(schema["enum"][0], int) else schema["enum"][0]
    if schema.get("type") == "object":
        return {name: _best(part) for name, part in schema["properties"].items()}
    return {"boolean": True, "array": [], "integer": 1}.get(schema.get("type"), "Fine.")


async def _awaited(value):
    return await value if inspect.isawaitable(value) else value
