"""A rank's reward step joins a queue whose consumer skipped task_done."""
import asyncio
import time

from team import CULPRIT, RANK, Team, mark


async def consume(samples):
    while True:
        if await samples.get() is None:
            mark()
            continue
        samples.task_done()


async def rewards(batch):
    samples = asyncio.Queue()
    consumer = asyncio.create_task(consume(samples))
    for sample in batch:
        samples.put_nowait(sample)
    await samples.join()
    consumer.cancel()


team = Team()
for step in range(1000):
    time.sleep(0.1)
    asyncio.run(rewards(["a", None if step == 20 and RANK == CULPRIT else "b"]))
    print("step", step, team.average(1), flush=True)
