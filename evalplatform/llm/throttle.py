"""Paces the calls to one model once its provider starts answering 429.

Each paced call that goes out speeds the pace up a little, and each 429 slows it by more. The pace settles just above
the quota, whatever the quota counts, however slow the model is, and however many other processes share it.
"""

import asyncio
import time
from collections import deque
from collections.abc import Hashable

from evalplatform.llm.errors import ModelError

_FIRST_INTERVAL = 0.02
_SHORTEST_INTERVAL = 0.0005  # any faster, and pacing ends
_LONGEST_INTERVAL = 2.0
_SLOWDOWN = 1.04
_SPEEDUP = 0.0005  # for each call since the last 429, so that a lifted limit is found quickly
_REFUSALS_BEFORE_HOLD = 12
_CATCH_UP_SECONDS = 0.05
SILENCE_SECONDS = 600


class Throttle:
    def __init__(self) -> None:
        self.interval = 0.0  # between calls; 0 while the provider sets no limit
        self.answered = 0
        self._calls_since_refusal = 0
        self._refusals_in_a_row = 0
        self._refusing_since: float | None = None
        self._next_turn = 0.0
        self._queues: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._timer: asyncio.TimerHandle | None = None

    async def turn(self, group: Hashable, *, retry: bool) -> None:
        """Wait until a call may go out. Groups take turns, and within one a refused call goes first."""
        waiter = asyncio.get_running_loop().create_future()
        queue = self._queues.setdefault(group, deque())
        if retry:
            queue.appendleft(waiter)
        else:
            queue.append(waiter)
        if not self._timer:
            self._next_turn = max(self._next_turn, time.monotonic())
            self._release()
        await waiter

    def succeeded(self) -> None:
        self.answered += 1
        self._refusals_in_a_row = 0
        self._refusing_since = None

    def refused(self, reason: str, pause: float | None, *, paced: bool) -> None:
        now = time.monotonic()
        self._calls_since_refusal = 0
        self._refusing_since = self._refusing_since or now
        self.interval = self.interval or _FIRST_INTERVAL
        if not paced:
            return  # one of a burst that went out before the limit was known
        longest = _LONGEST_INTERVAL if pause is None else min(max(pause, _FIRST_INTERVAL), _LONGEST_INTERVAL)
        self.interval = min(self.interval * _SLOWDOWN, longest)
        self._refusals_in_a_row += 1
        if pause and self._refusals_in_a_row >= _REFUSALS_BEFORE_HOLD:
            # The provider is closed to everyone. Retry-After is rounded up to whole seconds.
            self._next_turn = max(self._next_turn, now + min(pause, 60) - 1)
        if now - self._refusing_since > SILENCE_SECONDS:
            while waiter := self._next_waiter():
                waiter.set_exception(
                    ModelError(f"The provider has refused every call for {SILENCE_SECONDS} s. {reason}")
                )

    def _release(self) -> None:
        self._timer = None
        now = time.monotonic()
        while self._next_turn <= now and (waiter := self._next_waiter()):
            waiter.set_result(None)
            self._next_turn = max(self._next_turn, now - _CATCH_UP_SECONDS) + self.interval
            self._calls_since_refusal += 1
            self.interval /= 1 + _SPEEDUP * self._calls_since_refusal
            if self.interval < _SHORTEST_INTERVAL:
                self.interval = 0
        if self._queues:
            self._timer = asyncio.get_running_loop().call_later(self._next_turn - now, self._release)

    def _next_waiter(self) -> asyncio.Future[None] | None:
        while self._queues:
            group = next(iter(self._queues))
            queue = self._queues.pop(group)
            waiter = queue.popleft()
            if queue:
                self._queues[group] = queue
            if not waiter.cancelled():
                return waiter
        return None
