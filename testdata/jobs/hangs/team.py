"""Ranks that average over plain sockets, for the jobs that need no framework."""
import asyncio
import contextlib
import os
import time
from multiprocessing.connection import Client, Listener

RANK, WORLD = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
CULPRIT = int(os.environ.get("CULPRIT", 2))


def mark():
    """Notes when the fault begins."""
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


class AsyncTeam:
    async def join(self):
        address, self.links = ("127.0.0.1", int(os.environ["MASTER_PORT"])), []
        if RANK == 0:
            await asyncio.start_server(lambda *link: self.links.append(link), *address)
        while len(self.links) < (1 if RANK else WORLD - 1):
            await asyncio.sleep(0.1)
            if RANK:
                with contextlib.suppress(ConnectionRefusedError):
                    self.links.append(await asyncio.open_connection(*address))
        return self

    async def average(self, value):
        if RANK:
            reader, writer = self.links[0]
            writer.write(b"%f\n" % value)
            return float(await reader.readline())
        for reader, _ in self.links:
            value += float(await reader.readline())
        for _, writer in self.links:
            writer.write(b"%f\n" % (value / WORLD))
        return value / WORLD
