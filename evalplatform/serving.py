"""The web server, with or without workers beside it."""

import multiprocessing
import os
import signal
import socket
from collections.abc import Callable

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connections
from django.urls import get_resolver
lazy import waitress

from evalplatform import limits
from evalplatform.errors import Refused
from evalplatform.stopping import STOP_SIGNALS, catching_stop_signals
lazy from evalplatform.operations.supervisor import supervise

_THREADS = 8


def work(parent_pid: int | None = None) -> None:
    """Run workers until Ctrl-C or SIGTERM, or until the process `parent_pid` is gone."""
    with catching_stop_signals() as stopping:
        supervise(lambda: stopping() or (parent_pid is not None and os.getppid() != parent_pid))


def serve(host: str, port: int, *, with_workers: bool, ready: Callable[[str], None]) -> None:
    """Serve until Ctrl-C or SIGTERM. `ready` is given the address."""
    workers = multiprocessing.get_context("fork").Process(target=work, args=[os.getpid()])
    if with_workers:
        connections.close_all()
        workers.start()  # before any thread or socket exists
    for number in STOP_SIGNALS:  # even if one was ignored, or the workers would stop alone
        signal.signal(number, signal.default_int_handler)
    try:
        listener = _listen(host, port)
        if host not in ("0.0.0.0", "::"):
            settings.ALLOWED_HOSTS.append(host)
        server = waitress.create_server(
            get_wsgi_application(),
            sockets=[listener],
            threads=_THREADS,
            ident="evalplatform",
            # Beyond the limit, so that the application can refuse a file that is a little too large by name.
            max_request_body_size=2 * limits.UPLOAD_BYTES,
            asyncore_use_poll=True,
            **settings.PROXY_OPTIONS,
        )
        get_resolver().url_patterns  # noqa: B018  (so that the first request does not wait for the imports)
        ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        server.run()
    except KeyboardInterrupt:
        pass
    finally:
        if with_workers:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            workers.terminate()
            workers.join()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise Refused(f"Cannot listen on {host} port {port}: {error}. Choose another with --port.") from None
