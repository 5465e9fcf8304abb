"""Sets the example project up, or finds the one from an earlier demo."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction

from cases.library import add_cases, dataset_of
from cases.rows import CaseRow
from evalplatform.agents.changes import WorkflowBody
from evalplatform.agents.models import Agent
from evalplatform.agents.versions import create_agent
from evalplatform.agents.workflows import save_workflow
from evalplatform.errors import Refused
from evalplatform.llm.models import Provider
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.models import Membership, Project, Role
from evalplatform.values import JsonObject
from runs.demo import shop
from runs.demo.server import CAREFUL, CUSTOMER, JUDGE, SLOPPY
from runs.request import RunRequest
from tools.imports import create_tools
from tools.models import Persona, Store
from tools.stores.library import StoreBody, save_store

SLUG = USERNAME = "demo"
PROVIDER = "STAND_INS"
AGENT_NAME = "Tea shop support"


@transaction.atomic
def set_up(stand_in_url: str) -> tuple[Actor, Agent]:
    actor = _earlier_actor() or _new_actor()
    Provider.objects.filter(project=actor.project, stand_in=True).update(base_url=stand_in_url)
    return actor, actor.visible(Agent).filter(display_name=AGENT_NAME).first() or _new_agent(actor)


def new_password(user: User) -> str:
    password = secrets.token_urlsafe(12)
    user.set_password(password)
    user.save()
    return password


def run_request(agent: Agent) -> RunRequest:
    return RunRequest.parse(
        {
            "displayName": "Careful against sloppy",
            "agentId": agent.pk,
            "dataset": {"datasetId": dataset_of(agent).pk},
            "models": [_spec(CAREFUL), _spec(SLOPPY)],
            "judge": _spec(JUDGE),
            "agenticInferenceConfig": {"userModelSpec": _spec(CUSTOMER), "maxUserTurns": 4},
        }
    )


def _spec(name: str) -> JsonObject:
    return {"modelIdentifier": {"modelType": PROVIDER, "modelName": name}}


def _earlier_actor() -> Actor | None:
    project, user = Project.objects.filter(slug=SLUG).first(), User.objects.filter(username=USERNAME).first()
    if not (project or user):
        return None
    # The demo prints this account's password, so it must open nothing else.
    if project and user and list(roles_of(user)) == [project.pk] and project.provider_set.filter(stand_in=True):
        return Actor(user, project, Role.ADMIN, via="command line")
    raise Refused(
        f"This database has a project or user named “{SLUG}” that is not the example's alone. "
        "Set EVALPLATFORM_DATA_DIR to a new folder for the demo."
    )


def _new_actor() -> Actor:
    project, user = Project.objects.create(slug=SLUG, name="Demo"), User.objects.create_user(USERNAME)
    Membership.objects.create(project=project, user=user, role=Role.ADMIN)
    provider = Provider.objects.create(project=project, model_type=PROVIDER, protocol="openai-chat", stand_in=True)
    for name in (CAREFUL, SLOPPY, CUSTOMER, JUDGE):
        provider.language_models.create(
            model_name=name, supports_tools=name in (CAREFUL, SLOPPY), can_play_user=name == CUSTOMER
        )
    return Actor(user, project, Role.ADMIN, via="command line")


def _new_agent(actor: Actor) -> Agent:
    orders, cases = shop.orders_and_cases()
    store = actor.visible(Store).filter(display_name=shop.STORE_NAME).first() or Store(project=actor.project)
    save_store(store, StoreBody(display_name=shop.STORE_NAME, document={"orders": orders}))
    tool_ids = [tool.pk for tool in create_tools(actor, shop.TOOLS)]
    agent = create_agent(actor, AGENT_NAME, shop.SYSTEM_PROMPT, tool_ids)
    save_workflow(actor, agent, WorkflowBody.parse(shop.WORKFLOW))
    persona = Persona.objects.create(project=actor.project, display_name="Tea shop customer", description=shop.PERSONA)
    add_cases(actor, dataset_of(agent), [CaseRow.parse(case | {"personaId": persona.pk}) for case in cases])
    return agent
