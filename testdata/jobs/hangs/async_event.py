"""All ranks live in asyncio, and one awaits weights from a task that has died."""
import asyncio

from team import CULPRIT, RANK, AsyncTeam, mark


async def load_weights(step, loaded):
    await asyncio.sleep(0.1)
    if step == 20 and RANK == CULPRIT:
        mark()
        raise KeyError("no such version")
    loaded.set()


async def refresh(step):
    loaded = asyncio.Event()
    loader = asyncio.create_task(load_weights(step, loaded))
    await loaded.wait()
    await loader


async def main():
    team = await AsyncTeam().join()
    for step in range(1000):
        await refresh(step)
        print("step", step, await team.average(1), flush=True)


asyncio.run(main())
