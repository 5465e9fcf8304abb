import asyncio

import pytest

from evalplatform.llm.caller import Caller
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.targets import Target
from tests.support.api import spec


@pytest.fixture
def judge(model_server):
    return Target(**spec("judge"), protocol="openai-chat", base_url=f"{model_server.url}/v1", api_model_name="judge")


@pytest.fixture
def call():
    """`call(scorer, …)` awaits `scorer(caller, …)` over a real gateway."""

    async def through_gateway(scorer, *arguments):
        async with Gateway() as gateway:
            return await scorer(Caller(gateway, {}), *arguments)

    return lambda scorer, *arguments: asyncio.run(through_gateway(scorer, *arguments))
