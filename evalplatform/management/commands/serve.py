from argparse import ArgumentParser
from typing import Any

from evalplatform.management import base
from evalplatform.serving import serve


class Command(base.Command):
    help = "Run the web server and workers."
    waits_for_database = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--host", default="127.0.0.1")
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--no-worker", action="store_true", help="leave the work to `evalplatform worker`")

    def handle(self, *, host: str, port: int, no_worker: bool, **options: Any) -> None:
        serve(host, port, with_workers=not no_worker, ready=lambda url: print(f"Admin: {url}/admin/", flush=True))
