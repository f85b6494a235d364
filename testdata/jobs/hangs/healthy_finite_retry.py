"""Rank 0 backs off three times and then gets through."""
import os
import time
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


def fetch():
    for attempt in range(3):
        print(f"rate limited, retry {attempt}", flush=True)
        time.sleep(2 ** attempt)


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        fetch()
