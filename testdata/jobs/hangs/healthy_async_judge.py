"""Rank 2 gathers the answers of a judge that thinks for 9 to 13 s."""
import asyncio
import socket
import threading
import time

from team import RANK, Team


def think(link):
    with link:
        time.sleep(9 + int(link.recv(10)))
        link.sendall(b"7\n")


def judge(door):
    while True:
        threading.Thread(target=think, args=(door.accept()[0],)).start()


async def ask(address, sample):
    reader, writer = await asyncio.open_connection(*address)
    writer.write(b"%d" % sample)
    return int(await asyncio.wait_for(reader.readline(), 120))


async def score(address):
    return await asyncio.gather(*(ask(address, sample) for sample in range(5)))


door = socket.create_server(("127.0.0.1", 0))
threading.Thread(target=judge, args=(door,), daemon=True).start()
team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 2:
        asyncio.run(score(door.getsockname()))
