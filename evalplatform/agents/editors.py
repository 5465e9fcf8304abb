"""An agent's own editors. While it has any, only they and the project's admins may change it."""

from collections.abc import Collection

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet

from evalplatform.agents.models import Agent
from evalplatform.errors import Forbidden, Refused
from evalplatform.teams.access import Actor
from evalplatform.teams.models import Membership


def candidates(actor: Actor, agent: Agent) -> QuerySet[User]:
    """The project's members, and anyone who was named before leaving it: dropping them could open the agent to all."""
    memberships = Membership.objects.filter(project=actor.project)
    is_member = Q(pk__in=memberships.values("user")) | Q(groups__in=memberships.values("group"))
    return User.objects.filter(is_member | Q(pk__in=agent.editors.values("pk"))).distinct().order_by("username")


def name_editors(actor: Actor, agent: Agent, usernames: Collection[str]) -> None:
    if set(usernames) == set(agent.editors.values_list("username", flat=True)):
        return
    if not actor.is_admin:
        raise Forbidden("Only a project admin may name an agent's editors.", "editors")
    known = {user.username: user for user in candidates(actor, agent)}
    if strangers := [name for name in usernames if name not in known]:
        raise Refused(f"“{strangers[0]}” is not a member of this project.", "editors")
    agent.editors.set([known[name] for name in usernames])
    actor.audit("named editors of", agent, ", ".join(usernames) or "every editor of the project")
