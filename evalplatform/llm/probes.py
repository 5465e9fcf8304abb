"""Quick questions to a provider, answered within a web request."""

import asyncio
import time

from evalplatform import limits
from evalplatform.errors import Refused
from evalplatform.llm import failures, outbound
from evalplatform.llm.caller import Caller
from evalplatform.llm.catalog import resolve
from evalplatform.llm.errors import FatalError, ModelError
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import Message
from evalplatform.llm.models import Provider
from evalplatform.llm.protocols import PROTOCOLS
from evalplatform.llm.targets import InferenceConfig, ModelIdentifier, ModelSpec, Target
from evalplatform.teams.access import Actor
from evalplatform.teams.vault import reveal
from evalplatform.values import Value

WAIT_SECONDS = 30
_TINY = InferenceConfig(max_new_tokens=16)  # the least that every protocol accepts


class ConnectionCheck(Value):
    ok: bool
    message: str


def check_connection(actor: Actor, provider: Provider, model_name: str | None = None) -> ConnectionCheck:
    """Ask one model for a few tokens. A provider without models is asked for its list instead."""
    model_name = model_name or provider.language_models.order_by("pk").values_list("model_name", flat=True).first()
    if not model_name:
        try:
            fetch_models(provider)
        except Refused as refusal:
            return ConnectionCheck(ok=False, message=str(refusal))
        return ConnectionCheck(ok=True, message="The provider answered. Add a model to test it too.")
    name = ModelIdentifier(model_type=provider.model_type, model_name=model_name)
    target = resolve(actor, ModelSpec(model_identifier=name, inference_config=_TINY), "modelName")
    started = time.monotonic()
    try:
        asyncio.run(_greet(target, reveal([provider.secret_id])))
    except (ModelError, FatalError) as error:
        return ConnectionCheck(ok=False, message=str(error))
    return ConnectionCheck(ok=True, message=f"{target.label} answered in {time.monotonic() - started:.1f} s.")


async def _greet(target: Target, keys: dict[int, str]) -> None:
    async with Gateway(retry=False, timeout=WAIT_SECONDS) as gateway:
        await Caller(gateway, keys).ask(target, [Message(role="user", content="Say OK.")])


def fetch_models(provider: Provider) -> list[str]:
    """The names of the models that the provider offers."""
    key = reveal([provider.secret_id]).get(provider.secret_id or 0, "")
    try:
        data = failures.read_json(asyncio.run(_get_models(provider, key)), key)
        names = {outbound.redact(name, key) for name in PROTOCOLS[provider.protocol].read_models(data)}
    except (ModelError, FatalError, outbound.NotSent, outbound.Broken) as error:
        raise Refused(str(error)) from None
    except failures.MISSHAPEN:
        raise Refused("The provider's reply is not a list of models. Check its protocol and base URL.") from None
    return sorted(name for name in names if 0 < len(name) <= limits.NAME_LENGTH)


async def _get_models(provider: Provider, key: str) -> outbound.HttpReply:
    protocol = PROTOCOLS[provider.protocol]
    url, headers = protocol.models_url(provider.base_url), protocol.headers(provider.base_url, key)
    async with outbound.open_session() as session:
        return await outbound.send(session, "GET", url, None, headers, WAIT_SECONDS, limits.MODEL_REPLY_BYTES)
