"""A model server that always takes the same time and costs little CPU: `python -m tests.benchmarks.stub DELAY`."""

import asyncio
import json
import subprocess
import sys
from contextlib import contextmanager

import uvloop
from aiohttp import web

from tests.support.servers import Call, agreeable, completion, reply_schema

TEXTS = {
    "agent": "The parcel left our warehouse two days ago and the carrier expects to deliver it on Thursday. " * 5,
    "user": "Good. And what about the order I placed before that one?",
    "judge-inspect": "The status is stated.\nGRADE: C",
    "judge-promptfoo": json.dumps({"pass": True, "score": 1, "reason": "The status is stated."}),
}


def reply_to(body):
    if reply_schema(body):
        return agreeable(body)
    if body.get("tools") and body["messages"][-1]["role"] == "user":
        return Call(body["tools"][0]["function"]["name"], {"order_id": "1"}, f"call_{len(body['messages'])}")
    return TEXTS.get(body["model"], TEXTS["agent"])


async def main(delay):
    calls = 0

    async def handle(request):
        nonlocal calls
        if request.method == "GET":
            counted, calls = calls, 0
            return web.json_response({"calls": counted})
        calls += 1
        body = json.loads(await request.read())
        reply = {"id": "1", "object": "chat.completion", "created": 0, "model": body["model"]}
        response = web.json_response(reply | completion(reply_to(body)))
        await asyncio.sleep(delay)
        return response

    runner = web.ServerRunner(web.Server(handle, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=4096).start()
    print(runner.addresses[0][1], flush=True)
    await asyncio.Event().wait()


@contextmanager
def running(delay):
    """Yields the base URL of a stub in a process of its own."""
    with subprocess.Popen([sys.executable, "-m", __spec__.name, str(delay)], stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/v1"
        finally:
            process.kill()


if __name__ == "__main__":
    uvloop.run(main(float(sys.argv[1])))
