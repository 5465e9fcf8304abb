import asyncio
import json
import socket
from contextlib import asynccontextmanager, contextmanager

from evalplatform.llm.caller import Caller, Watch
from evalplatform.llm.catalog import resolve
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import Message, ToolCall
from evalplatform.llm.targets import ModelSpec
from evalplatform.teams.models import Secret
from evalplatform.teams.vault import reveal
from tests.support.api import spec
from tools.imports import create_tools
from tools.simulated_user import SimulatedUser
from tools.toolbox import Toolbox

TOKEN = "canary/token-8f3a"


def make_tool(member, config, name="tool", **fields):
    return create_tools(member.actor, [{"toolName": name, "implementation": config, **fields}])[0]


def target(member, name, **config):
    return resolve(member.actor, ModelSpec.parse(spec(name, **config)), "model")


def call(name="tool", arguments=None, id="call_1"):
    return ToolCall(
        id=id, name=name, arguments=arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    )


def all_keys():
    return reveal(Secret.objects.values_list("pk", flat=True))


@contextmanager
def closed_port():
    """The URL of a port that this test holds and nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


class CountingWatch(Watch):
    calls = waits = 0

    def before_call(self):
        self.calls += 1

    def waiting(self):
        self.waits += 1
        return super().waiting()


class Talk:
    """One conversation's tool calls. Each `play` is a new worker, which is handed the state as stored."""

    def __init__(self, *tools, user=None, session_id="session-1"):
        self.toolbox = Toolbox.load([tool.freeze() for tool in tools])
        self.keys, self.user, self.session_id = all_keys(), user, session_id
        self.state, self.messages, self.watch = {}, [], CountingWatch()

    @asynccontextmanager
    async def session(self):
        self.state = json.loads(json.dumps(self.state))
        async with Gateway() as gateway:
            caller = Caller(gateway, self.keys, self.watch)
            user = self.user and SimulatedUser(caller, self.user, "You are Ada.")
            session = self.toolbox.session(self.session_id, self.state, caller=caller, user=user)
            try:
                yield session
            finally:
                await session.close()

    def play(self, *calls):
        async def run():
            async with self.session() as session:
                for each in calls:
                    self.messages.append(Message(role="assistant", tool_calls=(each,)))
                    self.messages.append(await session.execute(each, f"id-{len(self.messages)}", self.messages))

        asyncio.run(run())
        return self.messages[-2 * len(calls) + 1 :: 2]

    def ask(self, name="tool", **arguments):
        return self.play(call(name, arguments))[0]

    def json(self, name="tool", **arguments):
        result = self.ask(name, **arguments)
        assert not result.is_error, result.content
        return json.loads(result.content)
