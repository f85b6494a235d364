"""Rank 0 asks a server that takes 4.5 s over each answer."""
import socket
import threading
import time

from team import RANK, Team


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
