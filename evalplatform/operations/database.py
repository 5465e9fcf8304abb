"""The one thread through which an event loop reaches the database."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any, Self

from django.conf import settings
from django.db import InterfaceError, InternalError, OperationalError, connection
from django.db.models.functions import Now

OUTAGE = (OperationalError, InterfaceError)


def lease_end() -> Any:
    """By the database's clock, which is the only one that all machines share."""
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)


def _give_up_locks_if_frozen() -> None:
    """A worker that freezes inside a transaction must not hold up the others."""
    if connection.vendor == "postgresql" and connection.connection is None:
        with connection.cursor() as cursor:
            milliseconds = str(int(settings.LEASE_SECONDS * 500))
            cursor.execute("SELECT set_config('idle_in_transaction_session_timeout', %s, false)", [milliseconds])


class Database:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")

    async def __call__[**P, T](self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def call() -> T:
            try:
                _give_up_locks_if_frozen()
                return function(*args, **kwargs)
            except InternalError as error:  # how PostgreSQL reports the timeout that is set above
                connection.close()
                raise OperationalError(*error.args) from error
            except OUTAGE:
                connection.close()  # the next call connects again
                raise

        return await asyncio.get_running_loop().run_in_executor(self._thread, call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._thread.submit(lambda: connection.close())
        self._thread.shutdown()
