"""Rank 0 pauses on an event with a timeout."""
import threading
import time

from team import RANK, Team


team = Team()
for step in range(16):
    time.sleep(0.1)
    print("step", step, team.average(1), flush=True)
    if step == 12 and RANK == 0:
        threading.Event().wait(11)
