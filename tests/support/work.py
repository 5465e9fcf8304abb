"""The workers' real lanes, in the test's own process."""

import asyncio

from evalplatform.operations.models import ACTIVE, Operation
from evalplatform.operations.performing import OperationLane
from runs.engine.lane import RunLane
from runs.models import Run


def work_until(stopping):
    async def both():
        await asyncio.gather(RunLane().run(stopping), OperationLane().run(stopping))

    asyncio.run(both())


def work_until_idle(seconds=60):
    """Works until no operation is active. One that waits for something else, such as an upload, does not count."""

    async def both():
        runs, operations, idle = RunLane(), OperationLane(), asyncio.Event()
        lanes = asyncio.gather(runs.run(idle.is_set), operations.run(idle.is_set))
        try:
            async with asyncio.timeout(seconds):
                while not lanes.done():
                    await asyncio.sleep(0.02)
                    if not await runs.db(_anything_waits) and not runs.tasks and not operations.tasks:
                        break
        finally:
            idle.set()
            await lanes

    asyncio.run(both())


def _anything_waits():
    operations = Operation.objects.filter(status__in=ACTIVE).exclude(handler="")
    return operations.exists() or Run.objects.filter(status__in=ACTIVE, local=False).exists() or operations.exists()
