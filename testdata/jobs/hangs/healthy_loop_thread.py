"""Rank 1 hands a coroutine to an event loop in another thread."""
import asyncio
import threading
import time

from team import RANK, Team


async def stream():
    for token in range(60):
        await asyncio.sleep(0.2)
        yield token


async def complete():
    return [token async for token in stream()]


def ask():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return asyncio.run_coroutine_threadsafe(complete(), loop).result()


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 1:
        ask()
