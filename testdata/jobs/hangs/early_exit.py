"""A counter on asyncio streams."""
import asyncio
import os
import socket
import time
from pathlib import Path

RANK = int(os.environ["RANK"])
WORLD = int(os.environ["WORLD_SIZE"])
ADDRESS = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))


async def serve():
    links, shares = [], asyncio.Queue()

    async def receive(reader, writer):
        links.append(writer)
        async for line in reader:
            shares.put_nowait(int(line))

    await asyncio.start_server(receive, *ADDRESS)
    while True:
        total = sum([await shares.get() for _ in range(WORLD - 1)])
        for link in links:
            link.write(b"%d\n" % total)


def dial():
    while True:
        try:
            return socket.create_connection(ADDRESS)
        except ConnectionRefusedError:
            time.sleep(0.05)


if RANK == 0:
    asyncio.run(serve())
with dial().makefile("rw", 1) as link:
    for step in range(20 if RANK == 1 else 1000):
        time.sleep(0.1)
        print(step, file=link, flush=True)
        link.readline()
Path(os.environ.get("FAULT_MARK") or os.devnull).write_text(str(time.time()))
