"""A worker of a pool is killed, and map waits for its result."""
import os
import time
import multiprocessing
import signal
from multiprocessing.connection import Client, Listener

RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def mark():
    with open(os.environ.get("FAULT_MARK", os.devnull), "w") as f:
        f.write(str(time.time()))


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


def decode(index):
    if index == 40 and RANK == CULPRIT:
        mark()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.1)
    return index


if __name__ == "__main__":
    with multiprocessing.Pool(2) as pool:
        team = Team()
        for step in range(1000):
            batch = pool.map(decode, [2 * step, 2 * step + 1])
            team.average(sum(batch))
