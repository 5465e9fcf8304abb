"""API keys: random, stored as a hash, and never stronger than their owner."""

import hashlib
import secrets

from django.contrib.auth.models import User
from django.db import transaction

from evalplatform.teams.access import Actor
from evalplatform.teams.models import ApiKey, Project, Role


def issue_key(user: User, project: Project, name: str, role: Role = Role.ADMIN) -> tuple[ApiKey, str]:
    token = f"ep_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        user=user, project=project, name=name, role=role, prefix=token[:9], digest=digest_of(token)
    )
    return key, token


@transaction.atomic
def create_key(actor: Actor, owner: User, name: str, role: Role = Role.ADMIN) -> str:
    """The new key's text, which cannot be had again."""
    key, token = issue_key(owner, actor.project, name, role)
    actor.audit("created", key, f"for {owner}")
    return token


def find_key(token: str) -> ApiKey | None:
    keys = ApiKey.objects.select_related("user", "project")
    return keys.filter(digest=digest_of(token), user__is_active=True).first()


def digest_of(token: str) -> str:
    """Tokens are long and random, so a fast hash is enough."""
    return hashlib.sha256(token.encode()).hexdigest()
