"""Rank 0 asks a server that takes 4.5 s over each answer."""
import os
import time
import socket
import threading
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


def serve(door):
    while True:
        with door.accept()[0] as link:
            link.recv(100)
            time.sleep(4.5)
            link.sendall(b"verdict")


def ask_judge():
    door = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, args=(door,), daemon=True).start()
    for _ in range(3):
        with socket.create_connection(door.getsockname()) as link:
            link.sendall(b"answer")
            link.recv(100)


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        ask_judge()
