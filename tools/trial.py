"""One call of one implementation outside any run: "Try it" and `:execute`."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Annotated, Any
from uuid import uuid4

from django.db import transaction
from django.utils import timezone
from pydantic import Field, StringConstraints

from evalplatform import jsontext
from evalplatform.llm.caller import Caller
from evalplatform.llm.catalog import resolve
from evalplatform.llm.errors import FatalError
from evalplatform.llm.gateway import Gateway
from evalplatform.llm.messages import ToolCall
from evalplatform.llm.targets import ModelSpec, Target
from evalplatform.teams.access import Actor
from evalplatform.teams.vault import reveal
from evalplatform.values import Body, JsonObject, Value
from tools.errors import SimulatorFailure, ToolFailure, ToolRefusal
from tools.models import ToolImplementation, TrialSession
from tools.simulated_user import SimulatedUser
from tools.stores.document import Change
from tools.toolbox import WRITES, Toolbox

WAIT_SECONDS = 60
_SESSION_LIFETIME = timedelta(days=1)

SessionId = Annotated[str, StringConstraints(pattern=r"^[!-~]([ -~]{0,198}[!-~])?$")]


class ToolTrial(Body):
    arguments: JsonObject = Field(default_factory=dict)
    session_id: SessionId | None = None
    user_model_spec: ModelSpec | None = None  # who answers an interactive tool
    persona: str = ""


class ToolOutcome(Value):
    output: Any = None
    error: str | None = None


def try_implementation(
    actor: Actor, implementation: ToolImplementation, trial: ToolTrial
) -> tuple[ToolOutcome, list[Change]]:
    """The call's outcome, and all that its session has changed in the store. Call it outside any transaction."""
    tool = implementation.freeze()
    assert tool.implementation
    toolbox = Toolbox.load([tool])
    user_model = resolve(actor, trial.user_model_spec, "userModelSpec") if trial.user_model_spec else None
    keys = reveal([*tool.implementation.secret_ids, user_model.secret_id if user_model else None])
    actor.audit("tried", implementation)
    with _session_state(actor, trial.session_id if toolbox.stores else None) as state:
        outcome = asyncio.run(_call(toolbox, state, keys, user_model, trial))
    return outcome, toolbox.changes(state)


@contextmanager
def _session_state(actor: Actor, session_id: str | None) -> Iterator[JsonObject]:
    """A session is locked meanwhile, or calls sent at once would lose each other's writes."""
    if not session_id:
        yield {}
        return
    TrialSession.objects.filter(created_at__lt=timezone.now() - _SESSION_LIFETIME).delete()
    with transaction.atomic():
        saved, _ = TrialSession.objects.select_for_update().get_or_create(project=actor.project, session_id=session_id)
        yield {WRITES: saved.writes}
        saved.save()


async def _call(
    toolbox: Toolbox, state: JsonObject, keys: dict[int, str], user_model: Target | None, trial: ToolTrial
) -> ToolOutcome:
    call = ToolCall(id=uuid4().hex, name=toolbox.definitions[0].name, arguments=jsontext.readable(trial.arguments))
    async with Gateway() as gateway:
        caller = Caller(gateway, keys)
        user = SimulatedUser(caller, user_model, trial.persona) if user_model else None
        session = toolbox.session(trial.session_id or uuid4().hex, state, caller=caller, user=user)
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                return ToolOutcome(output=await session.output(call, call.id, []))
        except (ToolRefusal, ToolFailure, SimulatorFailure, FatalError) as error:
            return ToolOutcome(error=str(error))
        except TimeoutError:
            return ToolOutcome(error=f"No answer came within {WAIT_SECONDS} seconds, the longest that a try may take.")
        finally:
            await session.close()
