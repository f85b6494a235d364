"""Rank 0 waits for a pool of processes while the others wait for it."""
import os
import time
import concurrent.futures
import hashlib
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


def tokenize(_):
    end = time.time() + 3
    while time.time() < end:
        hashlib.sha256(bytes(2000000)).digest()
        time.sleep(0.02)


if __name__ == "__main__":
    team = Team()
    if RANK == 0:
        with concurrent.futures.ProcessPoolExecutor(2) as pool:
            list(pool.map(tokenize, range(8)))
    team.average(0)
