import asyncio
import random

import pytest

from evalplatform.llm import retries, throttle
from tests.llm.simulation import Bucket, Window, run_skipping, simulate


@pytest.fixture(autouse=True)
def short_pauses():
    """The real pauses cost nothing on the simulated clock."""
    random.seed(1)


@pytest.mark.parametrize("limit", [Window, Bucket])
@pytest.mark.parametrize("retry_after", [1, None])
@pytest.mark.parametrize(("workers", "parallel"), [(1, 16), (3, 16), (3, 250)])
def test_a_quota_is_used_and_no_call_fails(limit, retry_after, workers, parallel):
    outcome = simulate(limit(50), retry_after=retry_after, workers=workers, parallel=parallel)

    assert outcome.quota_used >= 0.85
    assert outcome.refusals_per_call < 0.5


@pytest.mark.parametrize(
    ("limit", "retry_after"), [(Bucket(1), 1), (Bucket(0.2), None), (Window(0.25, seconds=60), 30)]
)
def test_a_tiny_quota_slows_three_workers_and_fails_no_call(limit, retry_after):
    assert simulate(limit, retry_after=retry_after, workers=3, parallel=16, results=100, delay=2).quota_used >= 0.8


@pytest.mark.parametrize("stall", [range(1, 3), range(10, 13)])
def test_a_hiccup_that_gets_many_calls_refused_at_once_does_not_cripple_the_pace(stall):
    assert simulate(Bucket(50), retry_after=1, workers=1, parallel=250, stall=stall).quota_used >= 0.8


def test_an_earlier_runs_last_refusal_does_not_fail_the_next_runs_queue():
    async def two_runs():
        pacer = throttle.Throttle()
        pacer.refused("Slow down", None, sent_at_pace=0)
        await asyncio.sleep(throttle.SILENCE_SECONDS + retries.LONGEST_PAUSE_SECONDS)
        assert not pacer.pace()
        pacer.refused("Slow down", None, sent_at_pace=0)
        queue = [asyncio.create_task(pacer.turn(None, retry=False)) for _ in range(3)]
        await queue[0]
        pacer.refused("Slow down", None, sent_at_pace=pacer.pace())
        return await asyncio.gather(*queue, return_exceptions=True)

    assert run_skipping(two_runs()) == [None] * 3
