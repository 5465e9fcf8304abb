"""Workers that share a rate-limited provider, on a clock that jumps ahead instead of waiting."""

import asyncio
import random
import selectors
from collections import deque
from typing import NamedTuple

from evalplatform.llm.caller import Watch
from evalplatform.llm.failures import RateLimited
from evalplatform.llm.gateway import Gateway
from tests.llm.calls import HELLO, target

MODELS = [target("http://simulated.invalid", name=name) for name in ("agent", "judge")]
_START = 1000.0


class Window:
    """Allows `quota` requests a second, counted afresh in each period."""

    def __init__(self, quota, seconds=1):
        self.quota, self.seconds = quota, seconds
        self.period = self.used = 0

    def admit(self, now):
        if now // self.seconds != self.period:
            self.period, self.used = now // self.seconds, 0
        self.used += 1
        return self.used <= self.quota * self.seconds


class Bucket:
    """Refills evenly and allows only small bursts, so that unused quota is lost."""

    def __init__(self, quota):
        self.quota = quota
        self.size = self.tokens = max(5, quota / 10)
        self.filled_at = 0

    def admit(self, now):
        self.tokens, self.filled_at = min(self.size, self.tokens + (now - self.filled_at) * self.quota), now
        admitted = self.tokens >= 1
        self.tokens -= admitted
        return admitted


class Outcome(NamedTuple):
    quota_used: float
    refusals_per_call: float


class _Skipping(selectors.DefaultSelector):
    now = _START

    def select(self, timeout=None):
        self.now += timeout
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        super().__init__(_Skipping())

    def time(self):
        return self._selector.now


def elapsed():
    return asyncio.get_running_loop().time() - _START


def run_skipping(coroutine):
    with asyncio.Runner(loop_factory=_Loop) as runner:
        return runner.run(coroutine)


def simulate(limit, *, retry_after, workers, parallel, results=750, delay=0.2, stall=range(0)):
    """Each result is a call to the tested model and one to the judge. A call that fails raises.

    Calls sent during the seconds in `stall` all reach the provider at its end.
    """
    admitted, refused, waiting = [], [], deque(range(results))

    class Simulated(Gateway):
        async def _attempt(self, target, body, key):
            await asyncio.sleep(random.uniform(0, 0.01))
            if int(elapsed()) in stall:
                await asyncio.sleep(stall.stop - elapsed())
            now = elapsed()
            if not limit.admit(now):
                refused.append(now)
                raise RateLimited("HTTP 429", retry_after)
            admitted.append(now)
            await asyncio.sleep(delay)

    async def slot(gateway, claimed):
        while claimed:
            claimed.pop()
            for model in MODELS:
                await gateway.complete(model, HELLO, (), None, "", Watch())
            if waiting:
                claimed.append(waiting.pop())

    async def worker(slots):
        # As in the engine, a worker holds twice as many results as it has slots, and no other worker can play them.
        gateway, claimed = Simulated(), [waiting.pop() for _ in range(min(2 * slots, len(waiting)))]
        await asyncio.gather(*(slot(gateway, claimed) for _ in range(slots)))

    async def run():
        await asyncio.gather(*(worker(len(range(number, parallel, workers))) for number in range(workers)))

    run_skipping(run())
    return Outcome(len(admitted) / (admitted[-1] - admitted[0]) / limit.quota, len(refused) / len(admitted))
