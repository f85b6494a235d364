"""A rank asks a server that never answers, with no timeout."""
import socket
import time

from team import CULPRIT, RANK, Team, mark

door = socket.create_server(("127.0.0.1", 0))
team = Team()
for step in range(1000):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 20 and RANK == CULPRIT:
        mark()
        socket.create_connection(door.getsockname()).recv(1)
