from argparse import ArgumentParser
from typing import Any

from django.db import transaction

from evalplatform.errors import Refused
from evalplatform.management import base
from evalplatform.operations.models import Installation
from evalplatform.teams.vault import blank_secrets


class Command(base.Command):
    help = "Make the database accept this process's secret key. Every provider key and tool token must be typed again."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--yes", action="store_true", help="blank the stored keys and tokens, for good")

    def check_secret_key(self) -> None:
        if base.secret_key_fits():
            raise Refused("The database already has this secret key. Set EVALPLATFORM_SECRET_KEY to the new one.")

    @transaction.atomic
    def handle(self, *, yes: bool, **options: Any) -> None:
        if not yes:
            raise Refused("This would blank every stored provider key and tool token. To go on, add --yes.")
        Installation.objects.update(key_fingerprint=base.key_fingerprint())
        self.stdout.write(f"The database has the new secret key. Keys and tokens to type again: {blank_secrets()}.")
