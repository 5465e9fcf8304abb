"""A small harness: `python harness.py [PORT]`. Replace `next_steps` with your own agent loop."""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ORDERS = {"1042": "shipped", "1043": "pending"}


def next_steps(request: dict) -> dict:
    number = re.search(r"\d+", request["messages"][-1]["content"])
    if not number:
        # Not done: the simulated user answers, and the harness is called again.
        return {"messages": [{"role": "assistant", "content": "What is your order number?"}], "done": False}
    status = ORDERS.get(number[0], "unknown")
    function = {"name": "get_order", "arguments": json.dumps({"order_id": number[0]})}
    return {
        "messages": [
            {"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": "call_1", "content": status},
            {"role": "assistant", "content": f"Order {number[0]} is {status}."},
        ],
        "done": True,
    }


class Harness(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(next_steps(request)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8100), Harness)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
