"""What every evalplatform command does first: reach the database, migrate it and check the secret key."""

import fcntl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.management import BaseCommand, CommandError, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.utils.crypto import salted_hmac

from evalplatform.errors import Refused
from evalplatform.operations.models import Installation

BAD_INPUT = 2
_MIGRATION_LOCK = 0x6576616C


class Command(BaseCommand):
    # The checks import every admin page, which a command should not wait for.
    requires_system_checks: Any = []
    waits_for_database = False

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            if self.uses_database(options):
                self._connect()
                _migrate()
                self.check_secret_key()
            return super().execute(*args, **options)
        except Refused as refusal:
            raise CommandError(str(refusal), returncode=BAD_INPUT) from None

    def uses_database(self, options: dict[str, Any]) -> bool:
        return True

    def check_secret_key(self) -> None:
        if not secret_key_fits():
            raise Refused(
                "This process has another secret key than the one this database was set up with, so it could not read "
                "the stored provider and tool keys. Set EVALPLATFORM_SECRET_KEY to the original key, which is in the "
                "file secret_key in the first machine's data folder unless you chose it yourself. If that key is lost, "
                "see: evalplatform resetkey --help"
            )

    def _connect(self) -> None:
        while True:
            try:
                return connection.ensure_connection()
            except OperationalError as error:
                if not self.waits_for_database:
                    raise Refused(f"The database cannot be reached: {error}") from None
                print(f"Waiting for the database: {error}", file=sys.stderr)
                time.sleep(2)


def _migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        with _only_migrator():
            call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def _only_migrator() -> Iterator[None]:
    """Processes that start together take turns, and the later ones find nothing left to do."""
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_lock(%s)", [_MIGRATION_LOCK])
            yield
            cursor.execute("SELECT pg_advisory_unlock(%s)", [_MIGRATION_LOCK])
    else:
        with open(settings.DATA_DIR / "migration.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield


def key_fingerprint() -> str:
    return salted_hmac("evalplatform.fingerprint", "", algorithm="sha256").hexdigest()


def secret_key_fits() -> bool:
    """A new database takes the key of the first process to reach it."""
    installation, _ = Installation.objects.get_or_create(pk=1, defaults={"key_fingerprint": key_fingerprint()})
    return installation.key_fingerprint == key_fingerprint()
