"""Paces the calls to one model once its provider starts answering 429.

Each 429 slows the pace, and it speeds up again for as long as calls wait for it without being refused. It settles just
above the quota, whatever the quota counts, however slow the model is, and however many other processes share it.
"""

import asyncio
from collections import deque
from collections.abc import Hashable

from evalplatform.llm.errors import ModelError

_FIRST_INTERVAL = 0.02
_SHORTEST_INTERVAL = 0.0005  # any faster, and pacing ends
_LONGEST_INTERVAL = 30.0
_SLOWDOWN = 1.05
_SLOWDOWN_WHEN_FAR_OFF = 1.3
_SLOWDOWN_PER_ROUND_TRIP = 1.3
# The speed-up grows with the time since the last 429, so that a lifted limit is found quickly. Going by time, not by
# calls, lets the slower of two processes catch up. At a slow pace the bound by calls keeps refusals rare.
_SPEEDUP_BY_TIME = 0.07
_SPEEDUP_BY_CALLS = 0.004
_REFUSALS_BEFORE_HOLD = 12
_CATCH_UP_SECONDS = 0.05
SILENCE_SECONDS = 600


class Throttle:
    def __init__(self) -> None:
        self.answered = 0
        self._interval = 0.0
        self._holding_back = False  # whether the last call had to wait for its turn
        self._calls_since_refusal = 0
        self._seconds_since_refusal = 0.0
        self._refusals_in_a_row = 0
        self._refusing_since: float | None = None
        self._next_turn = 0.0
        self._queues: dict[Hashable, deque[asyncio.Future[None]]] = {}
        self._timer: asyncio.TimerHandle | None = None

    def pace(self) -> float:
        """The seconds between calls, or 0 if they need not wait for their turn."""
        if self._interval and _now() - self._next_turn > SILENCE_SECONDS:
            # What an earlier run met says nothing about this one.
            self._interval, self._refusals_in_a_row, self._refusing_since = 0, 0, None
        return self._interval

    async def turn(self, group: Hashable, *, retry: bool) -> None:
        """Wait until a call may go out. Groups take turns, and within one a refused call goes first."""
        waiter = asyncio.get_running_loop().create_future()
        queue = self._queues.setdefault(group, deque())
        if retry:
            queue.appendleft(waiter)
        else:
            queue.append(waiter)
        if not self._timer:
            self._next_turn = max(self._next_turn, _now())
            self._release(waited=False)
        await waiter

    def succeeded(self) -> None:
        self.answered += 1
        self._refusals_in_a_row = 0
        self._refusing_since = None

    def refused(self, reason: str, pause: float | None, *, sent_at_pace: float) -> None:
        now = _now()
        self._calls_since_refusal, self._seconds_since_refusal = 0, 0
        self._refusing_since = self._refusing_since or now
        if not self._interval:
            self._interval, self._next_turn = _FIRST_INTERVAL, now
        if not sent_at_pace:
            return  # one of a burst that went out before the limit was known
        self._slow_down(pause, sent_at_pace)
        self._refusals_in_a_row += 1
        if pause and self._refusals_in_a_row >= _REFUSALS_BEFORE_HOLD:
            # The provider is closed to everyone. Retry-After is rounded up to whole seconds.
            self._next_turn = max(self._next_turn, now + min(pause, 60) - 1)
        if now - self._refusing_since > SILENCE_SECONDS:
            while waiter := self._next_waiter():
                waiter.set_exception(
                    ModelError(f"The provider has refused every call for {SILENCE_SECONDS} s. {reason}")
                )

    def _slow_down(self, pause: float | None, sent_at_pace: float) -> None:
        # A pace that holds no call back is far too fast, and small steps toward the quota would change nothing.
        factor = _SLOWDOWN if self._holding_back else _SLOWDOWN_WHEN_FAR_OFF
        # A provider that asks for a short wait has room again soon, even if ten others are waiting too.
        longest = _LONGEST_INTERVAL if pause is None else min(max(10 * pause, _FIRST_INTERVAL), _LONGEST_INTERVAL)
        # After a hiccup, all the calls in flight are refused at once. That is one piece of news, not a hundred.
        enough = max(self._interval, sent_at_pace * _SLOWDOWN_PER_ROUND_TRIP)
        self._interval = min(self._interval * factor, longest, enough)

    def _speed_up(self) -> None:
        self._calls_since_refusal += 1
        self._seconds_since_refusal += self._interval
        by_time = _SPEEDUP_BY_TIME * self._seconds_since_refusal * self._interval
        self._interval /= 1 + min(by_time, _SPEEDUP_BY_CALLS * self._calls_since_refusal)
        if self._interval < _SHORTEST_INTERVAL:
            self._interval = 0

    def _release(self, *, waited: bool = True) -> None:
        self._timer = None
        now = _now()
        while self._next_turn <= now and (waiter := self._next_waiter()):
            waiter.set_result(None)
            self._next_turn = max(self._next_turn, now - _CATCH_UP_SECONDS) + self._interval
            self._holding_back = waited
            if waited:
                self._speed_up()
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


def _now() -> float:
    return asyncio.get_running_loop().time()
