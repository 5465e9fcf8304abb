"""Single-use links that let a person join a project. They are the only way for an admin to reach an account."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from evalplatform.errors import Conflict
from evalplatform.teams.access import Actor, roles_of
from evalplatform.teams.keys import digest_of
from evalplatform.teams.models import Invitation, Membership, Role

LIFETIME = timedelta(days=7)
UNUSABLE = "This link has been used, withdrawn or has expired. Ask for a new one."


def invite(actor: Actor, name: str, role: Role) -> tuple[Invitation, str]:
    """The invitation and the path of its link, which cannot be had again."""
    actor.require(Role.ADMIN)
    assert actor.user
    token = secrets.token_urlsafe(32)
    invitation = Invitation.objects.create(
        project=actor.project,
        name=name,
        role=role,
        digest=digest_of(token),
        created_by=actor.user,
        expires_at=timezone.now() + LIFETIME,
    )
    return invitation, reverse("join", args=[token])


def find_invitation(token: str) -> Invitation | None:
    """A link holds only while its author is an admin, so nobody can leave a way back in behind them."""
    invitation = Invitation.objects.filter(digest=digest_of(token), expires_at__gt=timezone.now()).first()
    if invitation and roles_of(invitation.created_by).get(invitation.project_id) == Role.ADMIN:
        return invitation
    return None


def adds_nothing(invitation: Invitation, user: User) -> bool:
    return roles_of(user).get(invitation.project_id, 0) >= invitation.role


@transaction.atomic
def accept(invitation: Invitation, user: User) -> None:
    if adds_nothing(invitation, user):
        return
    deleted, _ = Invitation.objects.filter(pk=invitation.pk).delete()
    if not deleted:
        raise Conflict(UNUSABLE)
    project, role = invitation.project, Role(invitation.role)
    membership, _ = Membership.objects.update_or_create(project=project, user=user, defaults={"role": role})
    detail = f"as {role.label.lower()}, by {invitation.created_by}’s invitation for {invitation.name}"
    Actor(user, project, role).audit("joined", membership, detail)
