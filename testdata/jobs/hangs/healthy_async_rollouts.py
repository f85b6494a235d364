"""All ranks live in asyncio, and rank 1 once plays long rollouts in tasks."""
import asyncio

from team import RANK, AsyncTeam


async def rollout(turns):
    history = []
    while len(history) < turns:
        await asyncio.sleep(0.3)  # a tool call
        history.append("observation")
    return len(history)


async def main():
    team = await AsyncTeam().join()
    for step in range(16):
        turns = 42 if step == 12 and RANK == 1 else 1
        lengths = await asyncio.gather(rollout(turns), rollout(1))
        print("step", step, await team.average(sum(lengths)), flush=True)


asyncio.run(main())
