"""Ranks that average over plain sockets, for the jobs that need no framework."""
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
