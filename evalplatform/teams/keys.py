"""API keys: random, stored as a hash, and never stronger than their owner."""

import hashlib
import secrets

from django.contrib.auth.models import User

from evalplatform.teams.models import ApiKey, Project, Role


def issue_key(user: User, project: Project, name: str, role: Role = Role.ADMIN) -> tuple[ApiKey, str]:
    token = f"ep_{secrets.token_urlsafe(32)}"
    key = ApiKey.objects.create(
        user=user, project=project, name=name, role=role, prefix=token[:9], digest=_digest(token)
    )
    return key, token


def find_key(token: str) -> ApiKey | None:
    keys = ApiKey.objects.select_related("user", "project")
    return keys.filter(digest=_digest(token), user__is_active=True).first()


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
