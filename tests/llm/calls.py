import asyncio

from aiohttp import web

from evalplatform.llm.caller import Caller, Watch
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import Message
from evalplatform.llm.targets import Target

KEY = "sk-canary/0123456789abcdef"
HELLO = [Message(role="user", content="Hello")]


def target(base_url, protocol="openai-chat", name="agent", price=None, **config):
    return Target(
        model_identifier={"modelType": "TEST", "modelName": name},
        inference_config=config,
        protocol=protocol,
        base_url=base_url,
        api_model_name=name,
        secret_id=1,
        price=price,
    )


def with_caller(work, watch=None):
    async def run():
        async with Gateway() as gateway:
            return await work(Caller(gateway, {1: KEY}, watch or Watch()))

    return asyncio.run(run())


def ask(target, messages=HELLO, watch=None, **options):
    return with_caller(lambda caller: caller.ask(target, messages, **options), watch)


def error(status, headers=None, **fields):
    return web.json_response({"error": fields}, status=status, headers=headers)


def in_turn(*replies):
    """A server script that gives each reply once."""
    remaining = iter(replies)
    return lambda received: next(remaining)
