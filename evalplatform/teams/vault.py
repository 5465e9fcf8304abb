"""Provider and tool keys: encrypted, write-only and bound to one URL."""

import base64
from collections.abc import Iterable

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac

from evalplatform.errors import Refused
from evalplatform.teams.models import Project, Secret


def keep_secret(project: Project, current: Secret | None, url: str, typed: str | None, field: str) -> Secret | None:
    """The secret to use for `url` after an edit. `typed` is None to keep the current key and "" to have none."""
    if typed is None:
        if current and current.url != url:
            raise Refused("The URL changed, so type the key again.", field)
        return current
    if not (typed := checked_key(typed, field)):
        return None
    # Runs hold the row's id: they follow a new key for the same URL, and keep the old key for the old one.
    secret = current if current and current.url == url else Secret(project=project, url=url)
    secret.ciphertext = _cipher().encrypt(typed.encode()).decode()
    secret.save()
    return secret


def checked_key(typed: str, field: str) -> str:
    """The key as it can go in a header."""
    if not ((key := typed.strip()).isascii() and key.isprintable()):
        raise Refused("A key is one line of ASCII text.", field)
    return key


def reveal(secret_ids: Iterable[int | None]) -> dict[int, str]:
    cipher = _cipher()
    rows = Secret.objects.filter(pk__in=[pk for pk in secret_ids if pk]).values_list("pk", "ciphertext")
    return {pk: ciphertext and cipher.decrypt(ciphertext).decode() for pk, ciphertext in rows}


def blank_secrets() -> int:
    """For when they cannot be read. The rows stay, so that runs and versions follow a key that is typed again."""
    return Secret.objects.update(ciphertext="")


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("evalplatform.vault", "", algorithm="sha256").digest()))
