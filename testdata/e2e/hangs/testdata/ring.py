"""Ranks that sum over plain sockets, so that they start in no time.

The rank in CULPRIT calls the function named by the first argument at step 3.
"""
import os
import signal
import socket
import sys
import threading
import time
import traceback

RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def connect():
    address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    if RANK == 0:
        server = socket.create_server(address)
        return [server.accept()[0] for _ in range(SIZE - 1)]
    while True:
        try:
            return [socket.create_connection(address)]
        except ConnectionRefusedError:
            time.sleep(0.01)


def all_reduce(links):
    if RANK != 0:
        links[0].sendall(b"x")
    for link in links:
        link.recv(1)
    if RANK == 0:
        for link in links:
            link.sendall(b"x")


def sleeps():
    time.sleep(3600)  # ASLEEP


def waits_for_go():
    with open("go.fifo") as gate:  # GATE
        gate.read()


def reads_slowly():
    with open(sys.executable, "rb", buffering=0) as checkpoint:
        while not os.path.exists("enough"):
            checkpoint.read(64)
            time.sleep(0.05)


def stops():
    os.kill(os.getpid(), signal.SIGSTOP)


def heartbeat():
    while True:
        time.sleep(0.2)
        print("alive", file=sys.stderr)
        print("alive")


def raises():
    threading.Thread(target=heartbeat).start()
    raise ValueError("bad shard 17")  # RAISE


def recovers():
    try:
        raise TimeoutError("the first try failed")
    except TimeoutError:
        traceback.print_exc()
    reads_slowly()


def debugs():
    secret_number = 4711
    breakpoint()
    return secret_number


def main():
    links = connect()
    for step in range(1, 7):
        if step == 3 and RANK == int(os.environ["CULPRIT"]) and os.environ.get("RANKTOP_ATTEMPT", "1") == "1":
            globals()[sys.argv[1]]()
        all_reduce(links)
        print(f"step {step}/6")


main()
