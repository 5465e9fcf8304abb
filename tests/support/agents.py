"""Short ways to set up agents, their tools and their conversations."""

import time

from tests.support.api import spec

EXCHANGE = [
    {"role": "user", "content": "Where is order 7?"},
    {"role": "assistant", "content": "It has shipped."},
]


def new_tool(api, name="look_up", config=None, **fields):
    """The id of a tool that, by default, answers every call with "shipped"."""
    tool = api.create("tools", {"toolName": name, "description": "Looks an order up.", **fields})
    config = config or {"type": "lookup", "rows": [], "default": "shipped"}
    api.create(f"tools/{tool['id']}/implementations", {"displayName": "Default", "config": config})
    return tool["id"]


def new_agent(api, **fields):
    """The API's reply, with the agent's `path` in the API and its `page` in the admin."""
    agent = api.create("agents", {"displayName": "Support", "systemPrompt": "Be kind.", **fields})
    return agent | {"path": f"agents/{agent['id']}", "page": f"/admin/agents/agent/{agent['id']}/"}


def recorded(api, agent, messages=EXCHANGE, **fields):
    """The path of a new recorded conversation, and its id."""
    pk = api.create("conversations", {"agentId": agent["id"], "messages": messages, **fields})["id"]
    return f"conversations/{pk}", pk


def start_chat(api, agent, message="Hi", **fields):
    """The path of a new chat with the `provider` fixture's agent model."""
    operation = api.post(f"{agent['path']}:chat", {"message": message, "model": spec("agent"), **fields})
    return f"conversations/{operation['result']['conversationId']}"


def proposed(task, **fields):
    """A candidate as the proposing model writes it."""
    items = [
        {"text": "Gives the status.", "weight": 2, "veto": False},
        {"text": "Is honest.", "weight": 1, "veto": True},
    ]
    return {"task": task, "items": items, "persona": "In a hurry.", "tags": ["orders"], **fields}


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)
