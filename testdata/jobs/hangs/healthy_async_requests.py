"""A rank appends a small result to a file at a limited rate, in silence."""
import asyncio
import time

from team import RANK, Team


async def judge(answer):
    await asyncio.sleep(0.6)  # a rate limit
    with open("scores.jsonl", "a") as f:
        f.write(f"{answer}\n")


async def evaluate():
    for answer in range(22):
        await judge(answer)


team = Team()
for step in range(25):
    time.sleep(0.1)
    team.average(1)
    if step == 20 and RANK == 1:
        asyncio.run(evaluate())
