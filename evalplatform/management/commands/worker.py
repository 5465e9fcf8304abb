from typing import Any

from evalplatform.management import base
from evalplatform.serving import work


class Command(base.Command):
    help = "Run workers without the web server."
    waits_for_database = True

    def handle(self, **options: Any) -> None:
        print("Workers are running. Stop them with Ctrl-C.", flush=True)
        work()
