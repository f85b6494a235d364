"""One rank takes long over an import before it joins."""
import os
import time
import importlib
import sys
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


if RANK == 2:
    with open("kernels.py", "w") as f:
        f.write("import time\nend = time.time() + 12\nwhile time.time() < end:\n    sum(range(50000))\n    time.sleep(0.02)\n")
    sys.path.insert(0, ".")
    importlib.import_module("kernels")
Team().average(1)
