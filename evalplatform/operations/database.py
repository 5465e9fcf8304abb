"""The one thread through which an event loop reaches the database."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any, ParamSpec, Self, TypeVar

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection
from django.db.models.functions import Now

P = ParamSpec("P")
T = TypeVar("T")

OUTAGE = (OperationalError, InterfaceError)


def lease_end() -> Any:
    """By the database's clock, which is the only one that all machines share."""
    return Now() + timedelta(seconds=settings.LEASE_SECONDS)


class Database:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="database")

    async def __call__(self, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        def call() -> T:
            try:
                return function(*args, **kwargs)
            except OUTAGE:
                connection.close()  # the next call connects again
                raise

        return await asyncio.get_running_loop().run_in_executor(self._thread, call)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._thread.submit(lambda: connection.close())
        self._thread.shutdown()
