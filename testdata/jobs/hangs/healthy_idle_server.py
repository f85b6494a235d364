"""Workers that hand their results to a server."""
import os
import socket
import time

RANK = int(os.environ["RANK"])
WORLD = int(os.environ["WORLD_SIZE"])
ADDRESS = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))


def dial():
    while True:
        try:
            return socket.create_connection(ADDRESS)
        except ConnectionRefusedError:
            time.sleep(0.05)


if RANK == 0:
    with socket.create_server(ADDRESS) as server:
        print([server.accept()[0].recv(100) for _ in range(WORLD - 1)])
else:
    time.sleep(5 + 3 * RANK)
    dial().sendall(b"done")
