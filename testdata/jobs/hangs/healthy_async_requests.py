"""A rank appends a small result to a file at a limited rate, in silence."""
import os
import time
import asyncio
from multiprocessing.connection import Client, Listener

RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


class Team:
    def __init__(self):
        address = ("127.0.0.1", int(os.environ["MASTER_PORT"]))
        if RANK == 0:
            with Listener(address, backlog=WORLD) as door:
                self.links = [door.accept() for _ in range(WORLD - 1)]
            return
        while True:
            try:
                self.links = [Client(address)]
                return
            except ConnectionRefusedError:
                time.sleep(0.1)

    def average(self, value):
        if RANK:
            self.links[0].send(value)
            return self.links[0].recv()
        mean = (value + sum(link.recv() for link in self.links)) / WORLD
        for link in self.links:
            link.send(mean)
        return mean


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
